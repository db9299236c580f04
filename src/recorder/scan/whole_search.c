#include "recorder/scan/whole_search.h"

#include "recorder/os/helper_thread.h"

/* A piece takes some milliseconds, beside which a thread's start is cheap. More threads than this
 * would only share the memory's bandwidth. */
enum { PIECE = 16 << 20, MAX_HELPERS = 3 };

typedef struct {
    uint64_t address, value;
} Word;

/* Searches one piece on a thread of its own, and keeps what it finds. */
typedef struct {
    MemoryReader *memory;
    WordSink sink;
    GArray *words;
    uint64_t start, end;
    GThread *thread; /* NULL if none could be started */
} Helper;

static void keep_word(void *words, uint64_t address, uint64_t value)
{
    g_array_append_vals(words, &(Word){ address, value }, 1);
}

static void *search_piece(void *data)
{
    const Helper *helper = data;

    memory_search(helper->memory, helper->start, helper->end, &helper->sink);
    return NULL;
}

static void start_helper(Helper *helper, const MemoryReader *memory, uint64_t start, uint64_t end,
                         const WordSink *sink)
{
    GArray *words = g_array_new(false, false, sizeof(Word));

    *helper = (Helper){ memory_new(memory_source(memory)),
                        { sink->low, sink->high, keep_word, words },
                        words,
                        start,
                        end };
    helper->thread = thread_start("search", search_piece, helper, NULL);
}

static void finish_helper(Helper *helper, MemoryReader *memory, const WordSink *sink)
{
    if (helper->thread)
        g_thread_join(helper->thread);
    else
        search_piece(helper);
    for (guint i = 0; i < helper->words->len; i++) {
        const Word *word = &g_array_index(helper->words, Word, i);

        sink->found(sink->data, word->address, word->value);
    }
    memory_add_cost(memory, helper->memory);
    memory_free(helper->memory);
    g_array_unref(helper->words);
}

/* One piece, and one more for each helper. Returns where they end. */
static uint64_t search_pieces(MemoryReader *memory, uint64_t start, uint64_t end, unsigned most,
                              const WordSink *sink)
{
    Helper helpers[MAX_HELPERS];
    const uint64_t own_end = MIN(start + PIECE, end);
    uint64_t done = own_end;
    unsigned count = 0;

    for (; count < most && done < end; done = helpers[count++].end)
        start_helper(&helpers[count], memory, done, MIN(done + PIECE, end), sink);
    memory_search(memory, start, own_end, sink);
    for (unsigned i = 0; i < count; i++)
        finish_helper(&helpers[i], memory, sink);
    return done;
}

/* Most large mappings are nearly empty, so helpers join only after a stretch that was not. */
static void search_mapping(MemoryReader *memory, const Mapping *mapping, const WordSink *sink)
{
    bool is_dense = false;

    for (uint64_t start = mapping->start, end; start < mapping->end; start = end) {
        const uint64_t before = memory_cost(memory);
        const unsigned helpers = is_dense ? MIN(g_get_num_processors() - 1, MAX_HELPERS) : 0;

        end = search_pieces(memory, start, mapping->end, helpers, sink);
        is_dense = memory_cost(memory) - before >= (end - start) / 4;
    }
}

void memory_search_all(MemoryReader *memory, const WordSink *sink)
{
    const GArray *mappings = memory_source(memory)->mappings;

    g_assert(!sink->takes_unaligned); /* such a word could lie across two pieces */
    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (mapping_can_hold_pointers(mapping) &&
            mapping->end - mapping->start <= LARGEST_MAPPING &&
            (mapping->inode || !memory_is_agents(memory, mapping)))
            search_mapping(memory, mapping, sink);
    }
}
