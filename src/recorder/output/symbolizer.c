#include "recorder/output/symbolizer.h"

typedef struct {
    Image *image;
    uint64_t address;
    uint32_t frame;
} Question;

typedef struct {
    uint32_t frame;
    SourceLevel level;
} Answer;

typedef struct {
    Image *image;
    GArray *addresses;
} Release;

typedef struct {
    GArray *questions, *answers, *releases;
    GPtrArray *problems;
    GStringChunk *text;
    uint32_t frame; /* being described */
} Batch;

struct Symbolizer {
    GThread *worker;
    GAsyncQueue *waiting, *finished;
    Batch *open;
    unsigned outstanding;
    ProblemFunc *on_problem;
    void *data;
};

static void batch_free(void *data)
{
    Batch *batch = data;

    g_array_unref(batch->questions);
    g_array_unref(batch->answers);
    for (guint i = 0; i < batch->releases->len; i++)
        g_array_unref(g_array_index(batch->releases, Release, i).addresses);
    g_array_unref(batch->releases);
    g_ptr_array_unref(batch->problems);
    g_string_chunk_free(batch->text);
    g_free(batch);
}

static const char *keep(Batch *batch, const char *text)
{
    return text ? g_string_chunk_insert_const(batch->text, text) : NULL;
}

static void add_answer(const SourceLevel *level, void *data)
{
    Batch *batch = data;
    const Answer answer = { batch->frame,
                            { keep(batch, level->function), keep(batch, level->symbol),
                              keep(batch, level->file), level->line } };

    /* The loader inlines wrappers called malloc and calloc, which would hide who allocates. */
    if (!level->file || !g_str_has_suffix(level->file, "rtld-malloc.h"))
        g_array_append_val(batch->answers, answer);
}

static void answer_batch(Batch *batch)
{
    for (guint i = 0; i < batch->questions->len; i++) {
        const Question *question = &g_array_index(batch->questions, Question, i);

        batch->frame = question->frame;
        image_describe(question->image, question->address, add_answer, batch);

        const char *problem = keep(batch, image_problem(question->image));
        if (problem && !g_ptr_array_find(batch->problems, problem, NULL))
            g_ptr_array_add(batch->problems, (char *)problem);
    }
    for (guint i = 0; i < batch->releases->len; i++) {
        const Release *release = &g_array_index(batch->releases, Release, i);

        image_prepare_release(release->image, release->addresses);
    }
}

/* The symbolizer itself, in place of a batch, ends the thread. */
static void *answer_batches(void *data)
{
    const Symbolizer *symbolizer = data;

    for (void *batch; (batch = g_async_queue_pop(symbolizer->waiting)) != symbolizer;) {
        answer_batch(batch);
        g_async_queue_push(symbolizer->finished, batch);
    }
    return NULL;
}

Symbolizer *symbolizer_new(ProblemFunc *on_problem, void *data)
{
    Symbolizer *symbolizer = g_new0(Symbolizer, 1);

    symbolizer->on_problem = on_problem;
    symbolizer->data = data;
    symbolizer->finished = g_async_queue_new_full(batch_free);
    symbolizer->waiting = g_async_queue_new();
    symbolizer->worker = g_thread_new("symbolizer", answer_batches, symbolizer);
    return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
    g_async_queue_push(symbolizer->waiting, symbolizer);
    g_thread_join(symbolizer->worker);
    g_async_queue_unref(symbolizer->waiting);
    g_async_queue_unref(symbolizer->finished);
    g_clear_pointer(&symbolizer->open, batch_free);
    g_free(symbolizer);
}

static Batch *open_batch(Symbolizer *symbolizer)
{
    if (!symbolizer->open) {
        symbolizer->open = g_new(Batch, 1);
        *symbolizer->open = (Batch){ g_array_new(false, false, sizeof(Question)),
                                     g_array_new(false, false, sizeof(Answer)),
                                     g_array_new(false, false, sizeof(Release)), g_ptr_array_new(),
                                     g_string_chunk_new(1 << 12) };
    }
    return symbolizer->open;
}

void symbolizer_request(Symbolizer *symbolizer, Image *image, uint64_t address, uint32_t frame)
{
    g_array_append_vals(open_batch(symbolizer)->questions, &(Question){ image, address, frame }, 1);
}

void symbolizer_release_image(Symbolizer *symbolizer, Image *image, GArray *addresses)
{
    g_array_append_vals(open_batch(symbolizer)->releases, &(Release){ image, addresses }, 1);
}

static void write_answers(const Batch *batch, RecordingWriter *writer)
{
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(SourceRecord));

    /* All the strings first, so that a frame's source records are adjacent. */
    for (guint i = 0; i < batch->answers->len; i++) {
        const Answer *answer = &g_array_index(batch->answers, Answer, i);
        SourceRecord source = { .frame = answer->frame, .line = answer->level.line };

        source.function = recording_writer_string(writer, answer->level.function);
        source.symbol = recording_writer_string(writer, answer->level.symbol);
        source.file = recording_writer_string(writer, answer->level.file);
        g_array_append_val(sources, source);
    }
    for (guint i = 0; i < sources->len; i++)
        recording_writer_add(
            writer, &(Record){ RECORD_SOURCE, .source = g_array_index(sources, SourceRecord, i) });
}

void symbolizer_submit(Symbolizer *symbolizer)
{
    if (symbolizer->open) {
        g_async_queue_push(symbolizer->waiting, g_steal_pointer(&symbolizer->open));
        symbolizer->outstanding++;
    }
}

bool symbolizer_collect(Symbolizer *symbolizer, RecordingWriter *writer, unsigned milliseconds)
{
    symbolizer_submit(symbolizer);
    for (; symbolizer->outstanding; symbolizer->outstanding--) {
        Batch *batch = milliseconds
                           ? g_async_queue_timeout_pop(symbolizer->finished, milliseconds * 1000UL)
                           : g_async_queue_try_pop(symbolizer->finished);

        if (!batch)
            return false;
        write_answers(batch, writer);
        for (guint i = 0; i < batch->problems->len; i++)
            symbolizer->on_problem(symbolizer->data, batch->problems->pdata[i]);
        for (guint i = 0; i < batch->releases->len; i++)
            image_release(g_array_index(batch->releases, Release, i).image);
        batch_free(batch);
    }
    return true;
}
