#include "recorder/output/output.h"

#include "recorder/output/namer.h"
#include "recorder/process/procfs.h"

typedef struct {
    BlindSpotRecord record; /* its count is what has not been written */
    uint32_t written_to;    /* the latest file that has it */
} BlindSpot;

struct Output {
    Stacks *stacks;
    Timestamp origin;
    Namer *namer;
    RecordingWriter *writer;
    uint32_t file;
    GArray *module_numbers, *frame_numbers, *stack_numbers; /* uint32_t, by our own index */
    GHashTable *blind_spots;                                /* message -> BlindSpot */
    GPtrArray *blind_spot_order;
};

static void free_blind_spot(void *data)
{
    BlindSpot *spot = data;

    g_free((char *)spot->record.kind);
    g_free((char *)spot->record.message);
    g_free(spot);
}

Output *output_new(Stacks *stacks, Timestamp origin)
{
    Output *output = g_new(Output, 1);

    *output = (Output){
        .stacks = stacks,
        .origin = origin,
        .module_numbers = g_array_new(false, true, sizeof(uint32_t)),
        .frame_numbers = g_array_new(false, true, sizeof(uint32_t)),
        .stack_numbers = g_array_new(false, true, sizeof(uint32_t)),
        .blind_spots = g_hash_table_new(g_str_hash, g_str_equal),
        .blind_spot_order = g_ptr_array_new_with_free_func(free_blind_spot),
    };
    return output;
}

void output_free(Output *output)
{
    g_clear_pointer(&output->namer, namer_free);
    g_clear_pointer(&output->writer, recording_writer_free);
    g_array_unref(output->module_numbers);
    g_array_unref(output->frame_numbers);
    g_array_unref(output->stack_numbers);
    g_hash_table_unref(output->blind_spots);
    g_ptr_array_unref(output->blind_spot_order);
    g_free(output);
}

void output_begin_file(Output *output, RecordingWriter *writer, const RunRecord *run)
{
    g_clear_pointer(&output->namer, namer_free);
    g_clear_pointer(&output->writer, recording_writer_free);
    output->namer = namer_new();
    output->writer = writer;
    output->file++;
    g_array_set_size(output->module_numbers, 0);
    g_array_set_size(output->frame_numbers, 0);
    g_array_set_size(output->stack_numbers, 0);
    output_add(output, &(Record){ RECORD_RUN, .run = *run });
}

void output_add(Output *output, const Record *record)
{
    recording_writer_add(output->writer, record);
}

uint64_t output_time(const Output *output, Timestamp time)
{
    return time > output->origin ? time - output->origin : 0;
}

/* Valid until the next call with a higher index. */
static uint32_t *number_at(GArray *numbers, uint32_t index)
{
    if (index >= numbers->len)
        g_array_set_size(numbers, index + 1024);
    return &g_array_index(numbers, uint32_t, index);
}

uint32_t output_module(Output *output, const Module *module)
{
    if (!module)
        return 0;
    if (!*number_at(output->module_numbers, module->index)) {
        const ImageFacts *facts = module->image ? elf_image_facts(module->image) : NULL;
        const ModuleRecord record = {
            .path = module->path,
            .build_id = facts ? facts->build_id : NULL,
            .role = module->role,
            .owner = module->plugin == module ? 0 : output_module(output, module->plugin),
            .word_size = facts ? facts->word_size : 0,
            .end = facts ? facts->end : 0,
        };

        *number_at(output->module_numbers, module->index) =
            recording_writer_add(output->writer, &(Record){ RECORD_MODULE, .module = record });
    }
    return *number_at(output->module_numbers, module->index);
}

static void write_given_name(Output *output, const Frame *frame, uint32_t number)
{
    const SourceRecord source = { number, recording_writer_string(output->writer, frame->name) };

    output_add(output, &(Record){ RECORD_SOURCE, .source = source });
}

/* Frames that the file defined before they had their names. */
static void write_late_names(Output *output)
{
    GArray *named = stacks_newly_named(output->stacks);

    for (guint i = 0; i < named->len; i++) {
        const FrameId id = g_array_index(named, FrameId, i);
        const uint32_t number = *number_at(output->frame_numbers, id.value);

        if (number)
            write_given_name(output, stacks_get_frame(output->stacks, id), number);
    }
    g_array_set_size(named, 0);
}

static uint32_t output_frame(Output *output, FrameId id)
{
    uint32_t number = *number_at(output->frame_numbers, id.value);

    if (number)
        return number;
    write_late_names(output); /* or this frame might be named twice */

    const Frame *frame = stacks_get_frame(output->stacks, id);
    const FrameRecord record = { output_module(output, frame->module), frame->address };
    number = recording_writer_add(output->writer, &(Record){ RECORD_FRAME, .frame = record });
    if (frame->name)
        write_given_name(output, frame, number);
    else if (frame->module && frame->module->image)
        namer_request(output->namer, frame->module->image, frame->address, number);
    return *number_at(output->frame_numbers, id.value) = number;
}

uint32_t output_stack(Output *output, StackId stack)
{
    if (!stack.value)
        return 0;
    if (!*number_at(output->stack_numbers, stack.value)) {
        StackRecord record;

        record.parent = output_stack(output, stacks_parent(output->stacks, stack));
        record.frame = output_frame(output, stacks_leaf(output->stacks, stack));
        *number_at(output->stack_numbers, stack.value) =
            recording_writer_add(output->writer, &(Record){ RECORD_STACK, .stack = record });
    }
    return *number_at(output->stack_numbers, stack.value);
}

bool output_knows_process(const Output *output, const Process *process)
{
    return process->numbering.file == output->file;
}

uint32_t output_process(Output *output, Process *process)
{
    if (!output_knows_process(output, process)) {
        const Record record = { RECORD_PROCESS,
                                .process = { (uint32_t)process->pid, (uint32_t)process->parent_pid,
                                             process->command,
                                             output_time(output, process->started),
                                             process->is_host } };

        process->numbering =
            (Numbering){ output->file, recording_writer_add(output->writer, &record) };
    }
    return process->numbering.number;
}

uint32_t output_thread(Output *output, Thread *thread)
{
    if (!thread)
        return 0;
    if (thread->numbering.file != output->file) {
        g_autofree char *comm = *thread->name ? NULL : procfs_read(thread->tid, "comm", NULL);

        if (comm)
            g_strlcpy(thread->name, g_strchomp(comm), sizeof thread->name);

        const Record record = { RECORD_THREAD, .thread = { output_process(output, thread->process),
                                                           (uint32_t)thread->tid, thread->name } };
        thread->numbering =
            (Numbering){ output->file, recording_writer_add(output->writer, &record) };
    }
    return thread->numbering.number;
}

void output_rename_thread(Output *output, Thread *thread, const char *name)
{
    g_strlcpy(thread->name, name, sizeof thread->name);
    if (thread->numbering.file == output->file)
        output_add(output, &(Record){ RECORD_THREAD_NAME,
                                      .thread_name = { thread->numbering.number, thread->name } });
}

void output_blind_spot(Output *output, const BlindSpotRecord *blind_spot)
{
    BlindSpot *spot = g_hash_table_lookup(output->blind_spots, blind_spot->message);

    if (!spot) {
        spot = g_new0(BlindSpot, 1);
        spot->record = (BlindSpotRecord){ g_strdup(blind_spot->kind), g_strdup(blind_spot->message),
                                          .features = blind_spot->features };
        g_hash_table_insert(output->blind_spots, (char *)spot->record.message, spot);
        g_ptr_array_add(output->blind_spot_order, spot);
    }
    spot->record.count += blind_spot->count;
    if (blind_spot->count)
        spot->written_to = UINT32_MAX;
}

bool output_collect_names(Output *output, unsigned milliseconds)
{
    write_late_names(output);
    return namer_collect(output->namer, output->writer, milliseconds);
}

bool output_flush(Output *output, GError **error)
{
    for (guint i = 0; i < output->blind_spot_order->len; i++) {
        BlindSpot *spot = output->blind_spot_order->pdata[i];

        if (spot->record.count || spot->written_to < output->file)
            output_add(output, &(Record){ RECORD_BLIND_SPOT, .blind_spot = spot->record });
        spot->record.count = 0;
        spot->written_to = MAX(spot->written_to, output->file);
    }
    return recording_writer_flush(output->writer, error);
}
