#include "recorder/session/timeline.h"

#include "recorder/session/blind_spots.h"

#define SLICE (100 * MILLISECOND)
#define CHUNK (500 * MILLISECOND) /* the most that is lost if the recorder is killed */

struct Timeline {
    Parts *parts;
    Destination *destination;
    char *command, *plugins;
    uint64_t started; /* Unix time */
    Timestamp file_start, chunk_start, slice_start;
    uint64_t last_live;
    GError *error;
};

static bool begin_file(Timeline *timeline, Timestamp now, bool is_first, GError **error)
{
    const Parts *parts = timeline->parts;
    const RecorderOptions *options = parts->options;
    const char *sampler = sampler_name(parts->sampler);
    RecordingWriter *writer = destination_begin(timeline->destination, error);

    if (!writer)
        return false;
    emitter_begin_file(parts->emitter, writer,
                       &(RunRecord){
                           .command = timeline->command,
                           .started = timeline->started,
                           .begin = is_first ? 0 : emitter_time(parts->emitter, now),
                           .features = (options->frequency ? FEATURE_CPU : 0) |
                                       (options->wall ? FEATURE_WALL : 0) |
                                       (options->heap ? FEATURE_HEAP : 0) |
                                       (options->check ? FEATURE_CHECK : 0),
                           .frequency = options->frequency,
                           .sampler = sampler,
                           .heap_sample = options->heap_sample,
                           .plugins = timeline->plugins,
                       });
    timeline->file_start = timeline->chunk_start = now;
    return true;
}

static void note_failure(Timeline *timeline, GError *error)
{
    if (error && !timeline->error) {
        timeline->parts->options->say(error->message);
        timeline->error = error;
    } else if (error) {
        g_error_free(error);
    }
}

static void write_chunk(Timeline *timeline)
{
    GError *error = NULL;

    emitter_flush(timeline->parts->emitter, &error);
    note_failure(timeline, error);
}

Timeline *timeline_new(Parts *parts, Destination *destination, const char *command, GError **error)
{
    const char *const *plugins = parts->options->plugins;
    const Timestamp now = clock_now();
    const uint64_t elapsed = emitter_time(parts->emitter, now);
    Timeline *timeline = g_new(Timeline, 1);

    *timeline = (Timeline){ parts,
                            destination,
                            g_strdup(command),
                            plugins ? g_strjoinv("\n", (char **)plugins) : NULL,
                            .started = (uint64_t)g_get_real_time() * 1000 - elapsed,
                            .slice_start = now - elapsed };
    if (!begin_file(timeline, now, true, error)) {
        timeline_free(timeline);
        return NULL;
    }
    write_chunk(timeline);
    return timeline;
}

void timeline_free(Timeline *timeline)
{
    destination_free(timeline->destination);
    g_clear_error(&timeline->error);
    g_free(timeline->command);
    g_free(timeline->plugins);
    g_free(timeline);
}

/* A slice in which nothing happened is left out, so an idle host adds nothing to the file. */
static void write_slice(Timeline *timeline, Timestamp now, bool even_if_idle)
{
    Parts *parts = timeline->parts;
    SliceRecord slice = { emitter_time(parts->emitter, timeline->slice_start),
                          emitter_time(parts->emitter, now) };

    heap_accounting_take_levels(parts->ledger, &slice.heap_live, &slice.heap_high);
    if (even_if_idle || !cpu_accounting_is_empty(parts->tally) ||
        slice.heap_live != timeline->last_live || slice.heap_high != slice.heap_live)
        emitter_add(parts->emitter, &(Record){ RECORD_SLICE, .slice = slice });
    cpu_accounting_write(parts->tally);
    timeline->slice_start = now;
    timeline->last_live = slice.heap_live;
}

static void write_heap(Timeline *timeline, Timestamp now)
{
    heap_accounting_write(timeline->parts->ledger);
    blind_spots_note_losses(timeline->parts);
    timeline->chunk_start = now;
}

void timeline_flush(Timeline *timeline, Timestamp now)
{
    write_slice(timeline, now, true);
    write_heap(timeline, now);
    while (!emitter_collect_names(timeline->parts->emitter, 100))
        shared_beat(timeline->parts->shared);
    write_chunk(timeline);
}

void timeline_finish(Timeline *timeline, Timestamp now)
{
    Emitter *emitter = timeline->parts->emitter;

    timeline_flush(timeline, now);
    emitter_add(emitter, &(Record){ RECORD_END, .end = { emitter_time(emitter, now) } });
    write_chunk(timeline);
}

static void rotate(Timeline *timeline, Timestamp now)
{
    GError *error = NULL;

    timeline_finish(timeline, now);
    if (begin_file(timeline, now, false, &error)) {
        process_table_restate(timeline->parts->processes);
        heap_accounting_restart(timeline->parts->ledger);
        write_chunk(timeline);
    }
    note_failure(timeline, error);
}

bool timeline_is_due(const Timeline *timeline, Timestamp now)
{
    return now - timeline->slice_start >= SLICE;
}

void timeline_advance(Timeline *timeline, Timestamp now)
{
    const Timestamp period = timeline->parts->options->rotate;

    if (period && !timeline->error && now - timeline->file_start >= period) {
        rotate(timeline, now);
        return;
    }

    const bool ends_chunk = now - timeline->chunk_start >= CHUNK;
    write_slice(timeline, now, false);
    if (ends_chunk)
        write_heap(timeline, now);
    emitter_collect_names(timeline->parts->emitter, 0);
    if (ends_chunk)
        write_chunk(timeline);
}

const GError *timeline_error(const Timeline *timeline)
{
    return timeline->error;
}

const char *timeline_path(const Timeline *timeline)
{
    return destination_path(timeline->destination);
}
