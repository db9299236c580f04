#include "recorder/output/emitter.h"

#include "recorder/os/procfs.h"
#include "recorder/output/symbolizer.h"

typedef struct {
    BlindSpotRecord record; /* its count is what has not been written */
    uint32_t written_to;    /* the latest file that has it */
    char message[];
} SpotTally;

struct Emitter {
    Stacks *stacks;
    Timestamp origin;
    Symbolizer *symbolizer;
    RecordingWriter *writer;
    uint32_t file;
    GArray *module_numbers, *frame_numbers, *stack_numbers; /* uint32_t, by our own index */
    GHashTable *blind_spots;                                /* message -> SpotTally */
    GPtrArray *blind_spot_order;
};

Emitter *emitter_new(Stacks *stacks, Timestamp origin)
{
    Emitter *emitter = g_new(Emitter, 1);

    *emitter = (Emitter){
        .stacks = stacks,
        .origin = origin,
        .module_numbers = g_array_new(false, true, sizeof(uint32_t)),
        .frame_numbers = g_array_new(false, true, sizeof(uint32_t)),
        .stack_numbers = g_array_new(false, true, sizeof(uint32_t)),
        .blind_spots = g_hash_table_new(g_str_hash, g_str_equal),
        .blind_spot_order = g_ptr_array_new_with_free_func(g_free),
    };
    return emitter;
}

void emitter_free(Emitter *emitter)
{
    g_clear_pointer(&emitter->symbolizer, symbolizer_free);
    g_clear_pointer(&emitter->writer, recording_writer_free);
    g_array_unref(emitter->module_numbers);
    g_array_unref(emitter->frame_numbers);
    g_array_unref(emitter->stack_numbers);
    g_hash_table_unref(emitter->blind_spots);
    g_ptr_array_unref(emitter->blind_spot_order);
    g_free(emitter);
}

static void note_missing_names(void *emitter, const char *message)
{
    emitter_add_blind_spot(emitter, &(BlindSpot){ BLIND_UNREADABLE_FILE, .message = message });
}

void emitter_begin_file(Emitter *emitter, RecordingWriter *writer, const RunRecord *run)
{
    g_clear_pointer(&emitter->symbolizer, symbolizer_free);
    g_clear_pointer(&emitter->writer, recording_writer_free);
    emitter->symbolizer = symbolizer_new(note_missing_names, emitter);
    emitter->writer = writer;
    emitter->file++;
    g_array_set_size(emitter->module_numbers, 0);
    g_array_set_size(emitter->frame_numbers, 0);
    g_array_set_size(emitter->stack_numbers, 0);
    emitter_add(emitter, &(Record){ RECORD_RUN, .run = *run });
}

uint32_t emitter_file(const Emitter *emitter)
{
    return emitter->file;
}

void emitter_add(Emitter *emitter, const Record *record)
{
    recording_writer_add(emitter->writer, record);
}

void emitter_set_origin(Emitter *emitter, Timestamp origin)
{
    emitter->origin = origin;
}

uint64_t emitter_time(const Emitter *emitter, Timestamp time)
{
    return time > emitter->origin ? time - emitter->origin : 0;
}

/* Valid until the next call with a higher index. */
static uint32_t *number_at(GArray *numbers, uint32_t index)
{
    if (index >= numbers->len)
        g_array_set_size(numbers, index + 1024);
    return &g_array_index(numbers, uint32_t, index);
}

uint32_t emitter_module(Emitter *emitter, const Module *module)
{
    if (!module)
        return 0;
    if (!*number_at(emitter->module_numbers, module->index)) {
        const ImageFacts *facts = module->image ? image_facts(module->image) : NULL;
        const ModuleRecord record = {
            .path = module->path,
            .build_id = facts ? facts->build_id : NULL,
            .role = module->role,
            .owner = module->plugin == module ? 0 : emitter_module(emitter, module->plugin),
            .word_size = facts ? facts->word_size : 0,
            .end = facts ? facts->end : 0,
        };

        *number_at(emitter->module_numbers, module->index) =
            recording_writer_add(emitter->writer, &(Record){ RECORD_MODULE, .module = record });
    }
    return *number_at(emitter->module_numbers, module->index);
}

static void write_given_name(Emitter *emitter, const Frame *frame, uint32_t number)
{
    const SourceRecord source = { number, recording_writer_string(emitter->writer, frame->name) };

    emitter_add(emitter, &(Record){ RECORD_SOURCE, .source = source });
}

/* Frames that the file defined before they had their names. */
static void write_late_names(Emitter *emitter)
{
    GArray *named = stacks_newly_named(emitter->stacks);

    for (guint i = 0; i < named->len; i++) {
        const FrameId id = g_array_index(named, FrameId, i);
        const uint32_t number = *number_at(emitter->frame_numbers, id.value);

        if (number)
            write_given_name(emitter, stacks_get_frame(emitter->stacks, id), number);
    }
    g_array_set_size(named, 0);
}

uint32_t emitter_frame(Emitter *emitter, FrameId id)
{
    uint32_t number = *number_at(emitter->frame_numbers, id.value);

    if (number)
        return number;
    write_late_names(emitter); /* or this frame might be named twice */

    const Frame *frame = stacks_get_frame(emitter->stacks, id);
    Image *image = frame->module ? frame->module->image : NULL;
    uint64_t start = frame->address;

    /* In stripped code, this is what gathers a function's samples under one name. */
    if (image)
        image_function_start(image, frame->address, &start);

    const FrameRecord record = { emitter_module(emitter, frame->module), frame->address,
                                 frame->address - start };
    number = recording_writer_add(emitter->writer, &(Record){ RECORD_FRAME, .frame = record });
    if (frame->name)
        write_given_name(emitter, frame, number);
    else if (image)
        symbolizer_request(emitter->symbolizer, image, frame->address, number);
    return *number_at(emitter->frame_numbers, id.value) = number;
}

uint32_t emitter_stack(Emitter *emitter, StackId stack)
{
    if (!stack.value)
        return 0;
    if (!*number_at(emitter->stack_numbers, stack.value)) {
        StackRecord record;

        record.parent = emitter_stack(emitter, stacks_parent(emitter->stacks, stack));
        record.frame = emitter_frame(emitter, stacks_leaf(emitter->stacks, stack));
        *number_at(emitter->stack_numbers, stack.value) =
            recording_writer_add(emitter->writer, &(Record){ RECORD_STACK, .stack = record });
    }
    return *number_at(emitter->stack_numbers, stack.value);
}

bool emitter_knows_process(const Emitter *emitter, const Process *process)
{
    return process->numbering.file == emitter->file;
}

uint32_t emitter_process(Emitter *emitter, Process *process)
{
    if (!emitter_knows_process(emitter, process)) {
        const Record record = {
            RECORD_PROCESS,
            .process = { (uint32_t)process->pid, (uint32_t)process->parent_pid, process->command,
                         emitter_time(emitter, process->started), process->is_host }
        };

        process->numbering =
            (Numbering){ emitter->file, recording_writer_add(emitter->writer, &record) };
    }
    return process->numbering.number;
}

uint32_t emitter_thread(Emitter *emitter, Thread *thread)
{
    if (!thread)
        return 0;
    if (thread->numbering.file != emitter->file) {
        g_autofree char *comm = *thread->name ? NULL : procfs_read(thread->tid, "comm", NULL);

        if (comm)
            g_strlcpy(thread->name, g_strchomp(comm), sizeof thread->name);

        const Record record = { RECORD_THREAD,
                                .thread = { emitter_process(emitter, thread->process),
                                            (uint32_t)thread->tid, thread->name } };
        thread->numbering =
            (Numbering){ emitter->file, recording_writer_add(emitter->writer, &record) };
    }
    return thread->numbering.number;
}

void emitter_rename_thread(Emitter *emitter, Thread *thread, const char *name)
{
    g_strlcpy(thread->name, name, sizeof thread->name);
    if (thread->numbering.file == emitter->file)
        emitter_add(emitter,
                    &(Record){ RECORD_THREAD_NAME,
                               .thread_name = { thread->numbering.number, thread->name } });
}

void emitter_add_blind_spot(Emitter *emitter, const BlindSpot *blind_spot)
{
    const BlindSpotRecord record = blind_spot_record(blind_spot);
    SpotTally *spot = g_hash_table_lookup(emitter->blind_spots, record.message);

    if (!spot) {
        spot = g_malloc0(sizeof *spot + strlen(record.message) + 1);
        spot->record = (BlindSpotRecord){ record.kind, strcpy(spot->message, record.message), 0,
                                          record.features };
        g_hash_table_insert(emitter->blind_spots, spot->message, spot);
        g_ptr_array_add(emitter->blind_spot_order, spot);
    }
    spot->record.count += record.count;
    if (record.count)
        spot->written_to = UINT32_MAX;
}

void emitter_blind_spot(Emitter *emitter, BlindSpotId id, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    emitter_add_blind_spot(emitter, &(BlindSpot){ id, .message = message });
}

void emitter_submit_names(Emitter *emitter)
{
    if (emitter->symbolizer)
        symbolizer_submit(emitter->symbolizer);
}

bool emitter_collect_names(Emitter *emitter, unsigned milliseconds)
{
    write_late_names(emitter);
    return symbolizer_collect(emitter->symbolizer, emitter->writer, milliseconds);
}

bool emitter_flush(Emitter *emitter, GError **error)
{
    for (guint i = 0; i < emitter->blind_spot_order->len; i++) {
        SpotTally *spot = emitter->blind_spot_order->pdata[i];

        if (spot->record.count || spot->written_to < emitter->file)
            emitter_add(emitter, &(Record){ RECORD_BLIND_SPOT, .blind_spot = spot->record });
        spot->record.count = 0;
        spot->written_to = MAX(spot->written_to, emitter->file);
    }
    return recording_writer_flush(emitter->writer, error);
}

void emitter_release_images(Emitter *emitter, const GPtrArray *images)
{
    g_autoptr(GHashTable) addresses = g_hash_table_new(NULL, NULL); /* Image -> GArray */

    for (guint i = 0; i < images->len; i++)
        g_hash_table_insert(addresses, images->pdata[i],
                            g_array_new(false, false, sizeof(uint64_t)));
    for (uint32_t id = 1; images->len && id <= stacks_frame_count(emitter->stacks); id++) {
        const Frame *frame = stacks_get_frame(emitter->stacks, (FrameId){ id });
        GArray *of_image =
            frame->module ? g_hash_table_lookup(addresses, frame->module->image) : NULL;

        if (of_image)
            g_array_append_val(of_image, frame->address);
    }
    for (guint i = 0; i < images->len; i++)
        symbolizer_release_image(emitter->symbolizer, images->pdata[i],
                                 g_hash_table_lookup(addresses, images->pdata[i]));
}
