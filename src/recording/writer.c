#include "recording/writer.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "recording/schema.h"

enum {
    CHUNK_TARGET = 1 << 20, /* leaves room for the largest record below RECORDING_MAX_CHUNK */
    MAX_VARINT = 10,
    MAX_RECORD = 4 * (RECORDING_MAX_TEXT + 1) + 32 * MAX_VARINT,
    COMPRESSION_LEVEL = 1,
};

struct RecordingWriter {
    int fd;
    char *path;
    GError *error;
    GHashTable *strings;
    uint32_t counts[RECORD_TYPE_COUNT];
    ZSTD_CCtx *compressor;
    size_t used;
    uint8_t chunk[CHUNK_TARGET + MAX_RECORD];
    uint8_t fields[MAX_RECORD];
};

static void write_all(RecordingWriter *writer, const void *data, size_t size)
{
    for (size_t done = 0; done < size && !writer->error;) {
        const ssize_t written = write(writer->fd, (const char *)data + done, size - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            g_set_error(&writer->error, G_FILE_ERROR, g_file_error_from_errno(errno),
                        "cannot write %s: %s. The recording is readable up to that point; make "
                        "room, or name another place with -o",
                        writer->path, g_strerror(errno));
    }
}

RecordingWriter *recording_writer_new(int fd, const char *path)
{
    RecordingWriter *writer = g_new0(RecordingWriter, 1);
    FileHeader header = { .version = RECORDING_VERSION };

    writer->fd = fd;
    writer->path = g_strdup(path);
    writer->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    writer->compressor = ZSTD_createCCtx();
    memcpy(header.magic, RECORDING_MAGIC, sizeof header.magic);
    write_all(writer, &header, sizeof header);
    return writer;
}

void recording_writer_free(RecordingWriter *writer)
{
    close(writer->fd);
    ZSTD_freeCCtx(writer->compressor);
    g_hash_table_unref(writer->strings);
    g_clear_error(&writer->error);
    g_free(writer->path);
    g_free(writer);
}

static uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static uint8_t *put_text(uint8_t *out, const char *text)
{
    const size_t length = strnlen(text, RECORDING_MAX_TEXT);

    out = mempcpy(out, text, length);
    if (text[length])
        memset(out - 3, '.', 3);
    *out++ = 0;
    return out;
}

static uint8_t *put_field(const RecordingWriter *writer, uint8_t *out, const Field *field,
                          const void *value)
{
    switch (field->kind) {
    case FIELD_U32:
        return put_varint(out, *(const uint32_t *)value);
    case FIELD_U64:
        return put_varint(out, *(const uint64_t *)value);
    case FIELD_I64: {
        const int64_t number = *(const int64_t *)value;

        return put_varint(out, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
    }
    case FIELD_TEXT:
        return put_text(out, *(const char *const *)value ?: "");
    case FIELD_REFERENCE: {
        const uint32_t number = *(const uint32_t *)value;

        /* Counted back from the newest, most references take one byte. */
        return put_varint(out, number ? writer->counts[field->target] - number + 1 : 0);
    }
    case FIELD_END:
        break;
    }
    return out;
}

uint32_t recording_writer_add(RecordingWriter *writer, const Record *record)
{
    uint8_t *end = writer->fields;

    for (const Field *field = schema_fields(record->type); field->kind != FIELD_END; field++)
        end = put_field(writer, end, field, (const char *)record + field->offset);

    const size_t size = (size_t)(end - writer->fields);
    uint8_t *out = put_varint(put_varint(writer->chunk + writer->used, record->type), size);

    writer->used = (size_t)((uint8_t *)mempcpy(out, writer->fields, size) - writer->chunk);
    if (writer->used >= CHUNK_TARGET)
        recording_writer_flush(writer, NULL);
    return ++writer->counts[record->type];
}

uint32_t recording_writer_string(RecordingWriter *writer, const char *text)
{
    if (!text)
        return 0;

    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(writer->strings, text));
    if (!number) {
        number = recording_writer_add(writer, &(Record){ RECORD_STRING, .string = { text } });
        g_hash_table_insert(writer->strings, g_strdup(text), GUINT_TO_POINTER(number));
    }
    return number;
}

bool recording_writer_flush(RecordingWriter *writer, GError **error)
{
    if (writer->used && !writer->error) {
        const size_t room = ZSTD_compressBound(writer->used);
        g_autofree ChunkHeader *header = g_malloc(sizeof *header + room);
        const size_t packed = ZSTD_compressCCtx(writer->compressor, header + 1, room, writer->chunk,
                                                writer->used, COMPRESSION_LEVEL);

        if (ZSTD_isError(packed))
            g_error("cannot compress: %s", ZSTD_getErrorName(packed)); /* out of memory */
        *header = (ChunkHeader){ .packed_size = (uint32_t)packed, .size = (uint32_t)writer->used };
        header->checksum = schema_chunk_checksum(header, header + 1);
        write_all(writer, header, sizeof *header + packed);
    }
    writer->used = 0;
    if (writer->error)
        g_propagate_error(error, g_error_copy(writer->error));
    return !writer->error;
}
