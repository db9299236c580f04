#include "recorder/session/timeline.h"

#define SLICE (100 * MILLISECOND)
#define CHUNK (500 * MILLISECOND) /* the most that is lost if the recorder is killed */

struct Timeline {
    TimelineInputs inputs;
    Destination *destination;
    char *plugins;
    uint64_t started; /* Unix time */
    Timestamp file_start, chunk_start, slice_start;
    uint64_t last_live;
    GError *error;
};

static bool begin_file(Timeline *timeline, Timestamp now, bool is_first, GError **error)
{
    const TimelineInputs *inputs = &timeline->inputs;
    const RecorderOptions *options = inputs->options;
    RecordingWriter *writer = destination_begin(timeline->destination, error);

    if (!writer)
        return false;
    emitter_begin_file(inputs->emitter, writer,
                       &(RunRecord){
                           .command = inputs->command,
                           .started = timeline->started,
                           .begin = is_first ? 0 : emitter_time(inputs->emitter, now),
                           .features = (options->frequency ? FEATURE_CPU : 0) |
                                       (options->wall ? FEATURE_WALL : 0) |
                                       (options->heap ? FEATURE_HEAP | FEATURE_MAPPINGS : 0) |
                                       (options->check ? FEATURE_CHECK : 0) |
                                       (options->calls ? FEATURE_CALLS : 0),
                           .frequency = options->frequency,
                           .sampler = inputs->sampler_name,
                           .heap_sample = options->heap_sample,
                           .plugins = timeline->plugins,
                           .resolution = inputs->sampler_resolution,
                       });
    timeline->file_start = timeline->chunk_start = now;
    return true;
}

static void note_failure(Timeline *timeline, GError *error)
{
    if (error && !timeline->error) {
        timeline->inputs.options->say(error->message);
        timeline->error = error;
    } else if (error) {
        g_error_free(error);
    }
}

static void write_chunk(Timeline *timeline)
{
    GError *error = NULL;

    emitter_flush(timeline->inputs.emitter, &error);
    note_failure(timeline, error);
}

Timeline *timeline_new(const TimelineInputs *inputs, Destination *destination, GError **error)
{
    const char *const *plugins = inputs->options->plugins;
    const Timestamp now = clock_now();
    const uint64_t elapsed = emitter_time(inputs->emitter, now);
    Timeline *timeline = g_new(Timeline, 1);

    *timeline =
        (Timeline){ *inputs, destination, plugins ? g_strjoinv("\n", (char **)plugins) : NULL,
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
    g_free(timeline->plugins);
    g_free(timeline);
}

void timeline_set_origin(Timeline *timeline, Timestamp now)
{
    emitter_set_origin(timeline->inputs.emitter, now);
    timeline->file_start = timeline->chunk_start = timeline->slice_start = now;
    timeline->started = (uint64_t)g_get_real_time() * 1000;
}

/* A slice in which nothing happened is left out, so an idle host adds nothing to the file. */
static void write_slice(Timeline *timeline, Timestamp now, bool even_if_idle)
{
    const TimelineInputs *inputs = &timeline->inputs;
    SliceRecord slice = { emitter_time(inputs->emitter, timeline->slice_start),
                          emitter_time(inputs->emitter, now) };

    heap_accounting_take_levels(inputs->heap, &slice.heap_live, &slice.heap_high);
    if (even_if_idle || !cpu_accounting_is_empty(inputs->cpu) ||
        slice.heap_live != timeline->last_live || slice.heap_high != slice.heap_live)
        emitter_add(inputs->emitter, &(Record){ RECORD_SLICE, .slice = slice });
    cpu_accounting_write(inputs->cpu);
    timeline->slice_start = now;
    timeline->last_live = slice.heap_live;
}

static void write_heap(Timeline *timeline, Timestamp now)
{
    heap_accounting_write(timeline->inputs.heap);
    blind_spots_note_losses(timeline->inputs.blind_spots, timeline->inputs.channels,
                            timeline->inputs.shared);
    timeline->chunk_start = now;
}

void timeline_flush(Timeline *timeline, Timestamp now)
{
    write_slice(timeline, now, true);
    write_heap(timeline, now);
    while (!emitter_collect_names(timeline->inputs.emitter, 100))
        shared_beat(timeline->inputs.shared);
    write_chunk(timeline);
}

void timeline_finish(Timeline *timeline, Timestamp now)
{
    Emitter *emitter = timeline->inputs.emitter;

    timeline_flush(timeline, now);
    emitter_add(emitter, &(Record){ RECORD_END, .end = { emitter_time(emitter, now) } });
    write_chunk(timeline);
}

static void rotate(Timeline *timeline, Timestamp now)
{
    GError *error = NULL;

    timeline_finish(timeline, now);
    if (begin_file(timeline, now, false, &error)) {
        process_table_restate(timeline->inputs.processes);
        heap_accounting_restart(timeline->inputs.heap);
        write_chunk(timeline);
    }
    note_failure(timeline, error);
}

bool timeline_is_due(const Timeline *timeline, Timestamp now)
{
    return now - timeline->slice_start >= SLICE;
}

/* After the last one, a new file would be empty, and --keep would drop a full one for it. */
static bool has_running_process(const Timeline *timeline)
{
    g_autoptr(GPtrArray) running = process_table_running(timeline->inputs.processes);

    return running->len;
}

void timeline_advance(Timeline *timeline, Timestamp now)
{
    const Timestamp period = timeline->inputs.options->rotate;

    if (period && !timeline->error && now - timeline->file_start >= period &&
        has_running_process(timeline)) {
        rotate(timeline, now);
        return;
    }

    const bool ends_chunk = now - timeline->chunk_start >= CHUNK;
    write_slice(timeline, now, false);
    if (ends_chunk)
        write_heap(timeline, now);
    emitter_collect_names(timeline->inputs.emitter, 0);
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
