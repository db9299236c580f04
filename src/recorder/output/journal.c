#include "recorder/output/journal.h"

#include "recorder/output/namer.h"
#include "recorder/process/procfs.h"

typedef struct {
    BlindSpotRecord record; /* its count is what has not been written */
    uint32_t written_to;    /* the latest file that has it */
} BlindSpot;

struct Journal {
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

Journal *journal_new(Stacks *stacks, Timestamp origin)
{
    Journal *journal = g_new(Journal, 1);

    *journal = (Journal){
        .stacks = stacks,
        .origin = origin,
        .module_numbers = g_array_new(false, true, sizeof(uint32_t)),
        .frame_numbers = g_array_new(false, true, sizeof(uint32_t)),
        .stack_numbers = g_array_new(false, true, sizeof(uint32_t)),
        .blind_spots = g_hash_table_new(g_str_hash, g_str_equal),
        .blind_spot_order = g_ptr_array_new_with_free_func(free_blind_spot),
    };
    return journal;
}

void journal_free(Journal *journal)
{
    g_clear_pointer(&journal->namer, namer_free);
    g_clear_pointer(&journal->writer, recording_writer_free);
    g_array_unref(journal->module_numbers);
    g_array_unref(journal->frame_numbers);
    g_array_unref(journal->stack_numbers);
    g_hash_table_unref(journal->blind_spots);
    g_ptr_array_unref(journal->blind_spot_order);
    g_free(journal);
}

void journal_begin_file(Journal *journal, RecordingWriter *writer, const RunRecord *run)
{
    g_clear_pointer(&journal->namer, namer_free);
    g_clear_pointer(&journal->writer, recording_writer_free);
    journal->namer = namer_new();
    journal->writer = writer;
    journal->file++;
    g_array_set_size(journal->module_numbers, 0);
    g_array_set_size(journal->frame_numbers, 0);
    g_array_set_size(journal->stack_numbers, 0);
    journal_add(journal, &(Record){ RECORD_RUN, .run = *run });
}

void journal_add(Journal *journal, const Record *record)
{
    recording_writer_add(journal->writer, record);
}

uint64_t journal_time(const Journal *journal, Timestamp time)
{
    return time > journal->origin ? time - journal->origin : 0;
}

/* Valid until the next call with a higher index. */
static uint32_t *number_at(GArray *numbers, uint32_t index)
{
    if (index >= numbers->len)
        g_array_set_size(numbers, index + 1024);
    return &g_array_index(numbers, uint32_t, index);
}

uint32_t journal_module(Journal *journal, const Module *module)
{
    if (!module)
        return 0;
    if (!*number_at(journal->module_numbers, module->index)) {
        const ImageFacts *facts = module->image ? elf_image_facts(module->image) : NULL;
        const ModuleRecord record = {
            .path = module->path,
            .build_id = facts ? facts->build_id : NULL,
            .role = module->role,
            .owner = module->plugin == module ? 0 : journal_module(journal, module->plugin),
            .word_size = facts ? facts->word_size : 0,
            .end = facts ? facts->end : 0,
        };

        *number_at(journal->module_numbers, module->index) =
            recording_writer_add(journal->writer, &(Record){ RECORD_MODULE, .module = record });
    }
    return *number_at(journal->module_numbers, module->index);
}

static void write_given_name(Journal *journal, const Frame *frame, uint32_t number)
{
    const SourceRecord source = { number, recording_writer_string(journal->writer, frame->name) };

    journal_add(journal, &(Record){ RECORD_SOURCE, .source = source });
}

/* Frames that the file defined before they had their names. */
static void write_late_names(Journal *journal)
{
    GArray *named = stacks_newly_named(journal->stacks);

    for (guint i = 0; i < named->len; i++) {
        const FrameId id = g_array_index(named, FrameId, i);
        const uint32_t number = *number_at(journal->frame_numbers, id.value);

        if (number)
            write_given_name(journal, stacks_get_frame(journal->stacks, id), number);
    }
    g_array_set_size(named, 0);
}

static uint32_t journal_frame(Journal *journal, FrameId id)
{
    uint32_t number = *number_at(journal->frame_numbers, id.value);

    if (number)
        return number;
    write_late_names(journal); /* or this frame might be named twice */

    const Frame *frame = stacks_get_frame(journal->stacks, id);
    ElfImage *image = frame->module ? frame->module->image : NULL;
    uint64_t start = frame->address;

    /* In stripped code, this is what gathers a function's samples under one name. */
    if (image)
        elf_image_function_start(image, frame->address, &start);

    const FrameRecord record = { journal_module(journal, frame->module), frame->address,
                                 frame->address - start };
    number = recording_writer_add(journal->writer, &(Record){ RECORD_FRAME, .frame = record });
    if (frame->name)
        write_given_name(journal, frame, number);
    else if (image)
        namer_request(journal->namer, image, frame->address, number);
    return *number_at(journal->frame_numbers, id.value) = number;
}

uint32_t journal_stack(Journal *journal, StackId stack)
{
    if (!stack.value)
        return 0;
    if (!*number_at(journal->stack_numbers, stack.value)) {
        StackRecord record;

        record.parent = journal_stack(journal, stacks_parent(journal->stacks, stack));
        record.frame = journal_frame(journal, stacks_leaf(journal->stacks, stack));
        *number_at(journal->stack_numbers, stack.value) =
            recording_writer_add(journal->writer, &(Record){ RECORD_STACK, .stack = record });
    }
    return *number_at(journal->stack_numbers, stack.value);
}

bool journal_knows_process(const Journal *journal, const Process *process)
{
    return process->numbering.file == journal->file;
}

uint32_t journal_process(Journal *journal, Process *process)
{
    if (!journal_knows_process(journal, process)) {
        const Record record = {
            RECORD_PROCESS,
            .process = { (uint32_t)process->pid, (uint32_t)process->parent_pid, process->command,
                         journal_time(journal, process->started), process->is_host }
        };

        process->numbering =
            (Numbering){ journal->file, recording_writer_add(journal->writer, &record) };
    }
    return process->numbering.number;
}

uint32_t journal_thread(Journal *journal, Thread *thread)
{
    if (!thread)
        return 0;
    if (thread->numbering.file != journal->file) {
        g_autofree char *comm = *thread->name ? NULL : procfs_read(thread->tid, "comm", NULL);

        if (comm)
            g_strlcpy(thread->name, g_strchomp(comm), sizeof thread->name);

        const Record record = { RECORD_THREAD,
                                .thread = { journal_process(journal, thread->process),
                                            (uint32_t)thread->tid, thread->name } };
        thread->numbering =
            (Numbering){ journal->file, recording_writer_add(journal->writer, &record) };
    }
    return thread->numbering.number;
}

void journal_rename_thread(Journal *journal, Thread *thread, const char *name)
{
    g_strlcpy(thread->name, name, sizeof thread->name);
    if (thread->numbering.file == journal->file)
        journal_add(journal,
                    &(Record){ RECORD_THREAD_NAME,
                               .thread_name = { thread->numbering.number, thread->name } });
}

void journal_blind_spot(Journal *journal, const BlindSpotRecord *blind_spot)
{
    BlindSpot *spot = g_hash_table_lookup(journal->blind_spots, blind_spot->message);

    if (!spot) {
        spot = g_new0(BlindSpot, 1);
        spot->record = (BlindSpotRecord){ g_strdup(blind_spot->kind), g_strdup(blind_spot->message),
                                          .features = blind_spot->features };
        g_hash_table_insert(journal->blind_spots, (char *)spot->record.message, spot);
        g_ptr_array_add(journal->blind_spot_order, spot);
    }
    spot->record.count += blind_spot->count;
    if (blind_spot->count)
        spot->written_to = UINT32_MAX;
}

bool journal_collect_names(Journal *journal, unsigned milliseconds)
{
    write_late_names(journal);
    return namer_collect(journal->namer, journal->writer, milliseconds);
}

bool journal_flush(Journal *journal, GError **error)
{
    for (guint i = 0; i < journal->blind_spot_order->len; i++) {
        BlindSpot *spot = journal->blind_spot_order->pdata[i];

        if (spot->record.count || spot->written_to < journal->file)
            journal_add(journal, &(Record){ RECORD_BLIND_SPOT, .blind_spot = spot->record });
        spot->record.count = 0;
        spot->written_to = MAX(spot->written_to, journal->file);
    }
    return recording_writer_flush(journal->writer, error);
}
