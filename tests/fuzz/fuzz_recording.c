/* Loads a recording and writes a report of it. The input's first two bytes pick the report and what
 * the rest is: the file's chunks, or records that get a sound chunk, and so pass its checksum. */
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "profile/load.h"
#include "recording/schema.h"
#include "recording/writer.h"
#include "report/exports.h"
#include "report/json.h"
#include "report/views.h"

enum { IS_RAW = 1 << 0, HAS_PRELUDE = 1 << 1, IS_FILTERED = 1 << 2, METRIC_SHIFT = 3 };

/* One of everything that a record can refer to. */
static const Record prelude[] = {
    { RECORD_RUN,
      .run = { .features = FEATURE_CPU | FEATURE_HEAP | FEATURE_WALL | FEATURE_CHECK } },
    { RECORD_STRING, .string = { "work" } },
    { RECORD_MODULE, .module = { .path = "/host", .role = MODULE_HOST } },
    { RECORD_MODULE, .module = { .path = "/plugin.so", .role = MODULE_PLUGIN } },
    { RECORD_FRAME, .frame = { .module = 1 } },
    { RECORD_FRAME, .frame = { .module = 2 } },
    { RECORD_SOURCE, .source = { .frame = 2, .function = 1 } },
    { RECORD_STACK, .stack = { .frame = 1 } },
    { RECORD_STACK, .stack = { .parent = 1, .frame = 2 } },
    { RECORD_PROCESS, .process = { .pid = 1, .is_host = 1 } },
    { RECORD_THREAD, .thread = { .process = 1, .tid = 1 } },
};

/* A file that holds a header, and perhaps the prelude. Reused, since a writer is slow to make. */
static int start_file(bool has_prelude)
{
    static int fds[2];
    static off_t sizes[2];

    if (!fds[has_prelude]) {
        fds[has_prelude] = memfd_create("recording", MFD_CLOEXEC);

        g_autoptr(RecordingWriter) writer = recording_writer_new(dup(fds[has_prelude]), "input");
        for (size_t i = 0; has_prelude && i < G_N_ELEMENTS(prelude); i++)
            recording_writer_add(writer, &prelude[i]);
        g_assert_true(recording_writer_flush(writer, NULL));
        sizes[has_prelude] = lseek(fds[has_prelude], 0, SEEK_END);
    }
    g_assert_cmpint(ftruncate(fds[has_prelude], sizes[has_prelude]), ==, 0);
    lseek(fds[has_prelude], 0, SEEK_END);
    return fds[has_prelude];
}

static void write_bytes(int fd, const void *data, size_t size)
{
    g_assert_cmpint(write(fd, data, size), ==, size);
}

static void write_chunk(int fd, const uint8_t *records, size_t size)
{
    const size_t room = ZSTD_compressBound(size);
    g_autofree void *packed = g_malloc(room);
    ChunkHeader header = { .packed_size = ZSTD_compress(packed, room, records, size, 1),
                           .size = size };

    header.checksum = schema_chunk_checksum(&header, packed);
    write_bytes(fd, &header, sizeof header);
    write_bytes(fd, packed, header.packed_size);
}

static void write_text(const Selection *selection, Metric metric, FILE *out)
{
    const TextReport report = { .terminal = { out, .width = 60 }, selection, .limit = 5 };

    report_header(&report);
    report_plugins(&report);
    report_functions(&report, metric);
    report_threads(&report, metric);
    report_tree(&report, metric);
    if (selection->filter.function)
        report_callers(&report, metric);
    report_endings(&report);
    report_blind_spots(&report);
}

static void write_json(const Selection *selection, Metric metric, FILE *out)
{
    (void)out;
    json_decref(json_of_overview(selection));
    json_decref(json_of_tree(selection, metric, false, 1));
}

static void (*const outputs[])(const Selection *, Metric, FILE *) = {
    write_text, write_json, export_folded, export_pprof, export_speedscope, export_html,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const plugins[] = { "p*", NULL };
    static const Filter filter = { .plugins = plugins, .function = "work", .to = 1000 };
    static FILE *nowhere;

    if (size < 2)
        return 0;
    nowhere = nowhere ?: fopen("/dev/null", "we");

    const int fd = start_file(data[0] & HAS_PRELUDE);
    if (data[0] & IS_RAW)
        write_bytes(fd, data + 2, size - 2);
    else
        write_chunk(fd, data + 2, size - 2);

    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Profile) profile = profile_load(path, NULL);
    if (profile) {
        g_autoptr(Selection) selection =
            selection_new(profile, data[0] & IS_FILTERED ? &filter : NULL);

        outputs[data[1] % G_N_ELEMENTS(outputs)](selection,
                                                 (data[0] >> METRIC_SHIFT) % METRIC_COUNT, nowhere);
    }
    return 0;
}
