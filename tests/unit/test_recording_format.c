/* Properties of the file format, over recordings made of random records from fixed seeds. */
#include <sys/mman.h>
#include <unistd.h>

#include "recording/reader.h"
#include "recording/schema.h"
#include "recording/writer.h"

typedef struct {
    int fd;
    char *path;
    GRand *random;
    GArray *records;
    GStringChunk *text;
    uint32_t counts[RECORD_TYPE_COUNT];
} File;

static uint64_t random_number(GRand *random)
{
    const uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    const uint64_t number = bits >> g_rand_int_range(random, 0, 64);

    return g_rand_boolean(random) ? number : ~number;
}

static const char *random_text(File *file)
{
    char text[20];
    const int length = g_rand_int_range(file->random, 0, sizeof text);

    for (int i = 0; i < length; i++)
        text[i] = (char)g_rand_int_range(file->random, 1, 256);
    return g_string_chunk_insert_len(file->text, text, length);
}

/* False if the field must refer to a record that the file does not have yet. */
static bool fill_field(File *file, const Field *field, void *value)
{
    if (field->kind == FIELD_TEXT) {
        *(const char **)value = random_text(file);
    } else if (field->kind == FIELD_REFERENCE) {
        const uint32_t count = file->counts[field->target];

        if (count < field->required)
            return false;
        *(uint32_t *)value = g_rand_int_range(file->random, field->required, (gint32)count + 1);
    } else if (field->kind == FIELD_U32) {
        *(uint32_t *)value = (uint32_t)random_number(file->random);
    } else {
        *(uint64_t *)value = random_number(file->random);
    }
    return true;
}

static void add_random(File *file, RecordingWriter *writer, RecordType type)
{
    Record record = { .type = type };

    for (const Field *field = schema_fields(type); field->kind != FIELD_END; field++)
        if (!fill_field(file, field, (char *)&record + field->offset))
            return;
    g_assert_cmpuint(recording_writer_add(writer, &record), ==, ++file->counts[type]);
    g_array_append_val(file->records, record);
}

static RecordingWriter *file_init(File *file, uint32_t seed)
{
    *file = (File){ .fd = memfd_create("recording", MFD_CLOEXEC),
                    .random = g_rand_new_with_seed(seed),
                    .records = g_array_new(false, false, sizeof(Record)),
                    .text = g_string_chunk_new(4096) };
    file->path = g_strdup_printf("/proc/self/fd/%d", file->fd);

    RecordingWriter *writer = recording_writer_new(dup(file->fd), file->path);
    add_random(file, writer, RECORD_RUN);
    return writer;
}

static void file_deinit(File *file)
{
    close(file->fd);
    g_free(file->path);
    g_rand_free(file->random);
    g_array_unref(file->records);
    g_string_chunk_free(file->text);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(File, file_deinit)

/* Returns the file's size. */
static off_t file_init_random(File *file, uint32_t seed, int records, int records_per_chunk)
{
    g_autoptr(RecordingWriter) writer = file_init(file, seed);

    for (int i = 0; i < records; i++) {
        const RecordType type = g_rand_int_range(file->random, RECORD_RUN + 1, RECORD_TYPE_COUNT);

        if (type != RECORD_END)
            add_random(file, writer, type);
        if (g_rand_int_range(file->random, 0, records_per_chunk) == 0)
            g_assert_true(recording_writer_flush(writer, NULL));
    }
    add_random(file, writer, RECORD_END);
    g_assert_true(recording_writer_flush(writer, NULL));
    return lseek(file->fd, 0, SEEK_END);
}

static void assert_same_record(const Record *read, const Record *written)
{
    g_assert_cmpint(read->type, ==, written->type);
    for (const Field *field = schema_fields(read->type); field->kind != FIELD_END; field++) {
        const void *a = (const char *)read + field->offset;
        const void *b = (const char *)written + field->offset;

        if (field->kind == FIELD_TEXT)
            g_assert_cmpstr(*(const char *const *)a, ==, *(const char *const *)b);
        else if (field->kind == FIELD_U64 || field->kind == FIELD_I64)
            g_assert_cmpuint(*(const uint64_t *)a, ==, *(const uint64_t *)b);
        else
            g_assert_cmpuint(*(const uint32_t *)a, ==, *(const uint32_t *)b);
    }
}

/* Checks that the reader goes on with the written records from `count`. Returns the new count. */
static guint read_on(const File *file, RecordingReader *reader, guint count)
{
    for (Record record; recording_reader_next(reader, &record); count++) {
        g_assert_cmpuint(count, <, file->records->len);
        assert_same_record(&record, &g_array_index(file->records, Record, count));
    }
    return count;
}

static void test_what_is_written_is_read(void)
{
    for (uint32_t seed = 0; seed < 50; seed++) {
        g_auto(File) file;
        /* The first is large enough that the writer must end chunks by itself. */
        const off_t size = seed == 0 ? file_init_random(&file, seed, 200000, G_MAXINT)
                                     : file_init_random(&file, seed, 500, 50);
        g_autoptr(RecordingReader) reader = recording_reader_open(file.path, NULL);

        g_assert_cmpuint(read_on(&file, reader, 0), ==, file.records->len);
        g_assert_cmpint(recording_reader_state(reader), ==, RECORDING_COMPLETE);
        g_assert_cmpuint(recording_reader_offset(reader), ==, size);
    }
}

static void test_file_that_grows_by_the_byte_is_unfinished_until_its_end(void)
{
    g_auto(File) file;
    const off_t size = file_init_random(&file, 1, 100, 10);
    g_autofree char *bytes = NULL;
    guint count = 0;

    g_assert_true(g_file_get_contents(file.path, &bytes, NULL, NULL));
    g_assert_cmpint(ftruncate(file.fd, sizeof(FileHeader)), ==, 0);
    g_autoptr(RecordingReader) reader = recording_reader_open(file.path, NULL);
    for (off_t end = sizeof(FileHeader); end < size; end++) {
        g_assert_cmpint(recording_reader_state(reader), ==, RECORDING_UNFINISHED);
        g_assert_cmpint(pwrite(file.fd, bytes + end, 1, end), ==, 1);
        count = read_on(&file, reader, count);
    }
    g_assert_cmpuint(count, ==, file.records->len);
    g_assert_cmpint(recording_reader_state(reader), ==, RECORDING_COMPLETE);
}

static void flip_bit(const File *file, off_t offset)
{
    uint8_t byte;

    g_assert_cmpint(pread(file->fd, &byte, 1, offset), ==, 1);
    byte ^= 1 << offset % 8;
    g_assert_cmpint(pwrite(file->fd, &byte, 1, offset), ==, 1);
}

static void test_damage_at_any_byte_is_noticed_and_spares_what_came_before(void)
{
    g_auto(File) file;
    const off_t size = file_init_random(&file, 2, 100, 10);
    guint spared = 0;

    for (off_t offset = 0; offset < size; offset++) {
        flip_bit(&file, offset);
        g_autoptr(RecordingReader) reader = recording_reader_open(file.path, NULL);
        g_assert_true(!reader == (offset < (off_t)sizeof(FileHeader)));
        if (reader) {
            const guint count = read_on(&file, reader, 0);

            g_assert_cmpuint(count, >=, spared);
            g_assert_cmpint(recording_reader_state(reader), !=, RECORDING_COMPLETE);
            spared = count;
        }
        flip_bit(&file, offset);
    }
    g_assert_cmpuint(spared, >, file.records->len / 2);
}

static void test_text_past_the_limit_is_shortened_and_marked(void)
{
    g_auto(File) file;
    g_autoptr(RecordingWriter) writer = file_init(&file, 3);
    g_autofree char *longest = g_strnfill(RECORDING_MAX_TEXT, 'x');
    g_autofree char *too_long = g_strnfill(RECORDING_MAX_TEXT + 1, 'x');
    g_autofree char *shortened = g_strconcat(longest + 3, "...", NULL);
    const Record expected[] = { { RECORD_STRING, .string = { longest } },
                                { RECORD_STRING, .string = { shortened } } };

    recording_writer_string(writer, longest);
    recording_writer_string(writer, too_long);
    g_assert_true(recording_writer_flush(writer, NULL));

    g_autoptr(RecordingReader) reader = recording_reader_open(file.path, NULL);
    g_array_append_vals(file.records, expected, 2);
    g_assert_cmpuint(read_on(&file, reader, 0), ==, 3);
}

static void test_stack_past_the_limit_is_damage(void)
{
    g_auto(File) file;
    g_autoptr(RecordingWriter) writer = file_init(&file, 4);

    add_random(&file, writer, RECORD_FRAME);
    for (uint32_t parent = 0; parent <= RECORDING_MAX_DEPTH; parent++) {
        const Record stack = { RECORD_STACK, .stack = { .parent = parent, .frame = 1 } };

        recording_writer_add(writer, &stack);
        g_array_append_val(file.records, stack);
    }
    g_assert_true(recording_writer_flush(writer, NULL));

    g_autoptr(RecordingReader) reader = recording_reader_open(file.path, NULL);
    g_assert_cmpuint(read_on(&file, reader, 0), ==, file.records->len - 1);
    g_assert_cmpint(recording_reader_state(reader), ==, RECORDING_DAMAGED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/format/round_trip", test_what_is_written_is_read);
    g_test_add_func("/format/growing",
                    test_file_that_grows_by_the_byte_is_unfinished_until_its_end);
    g_test_add_func("/format/damage",
                    test_damage_at_any_byte_is_noticed_and_spares_what_came_before);
    g_test_add_func("/format/long_text", test_text_past_the_limit_is_shortened_and_marked);
    g_test_add_func("/format/deep_stack", test_stack_past_the_limit_is_damage);
    return g_test_run();
}
