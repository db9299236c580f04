#include "recorder/features/unload/threads/fiber_stacks.h"

#include "recorder/features/unload/threads/thread_stacks.h"
#include "recorder/scan/whole_search.h"

enum { SMALLEST_STACK = 8 << 10, TOP_BYTES = 8 << 10, RETURN_ADDRESSES_AT_TOP = 2 };
/* A switch pushes its return address and some registers, in either order. */
enum { SWITCH_BYTES = 256 };

static bool is_return_address(AddressSpace *space, uint64_t value)
{
    const Load *load = address_space_load_at(space, value);
    uint64_t start;

    return load && load_has_code_within(load, value, value + 1) &&
           image_function_start(load->module->image, value - load->bias, &start) &&
           start != value - load->bias;
}

/* `size` is at most TOP_BYTES. */
static unsigned count_return_addresses(const MemoryReader *memory, AddressSpace *space,
                                       uint64_t start, size_t size)
{
    const MemorySource *source = memory_source(memory);
    uint8_t bytes[TOP_BYTES];
    unsigned count = 0;

    size = procfs_read_memory(source->fd, start - start % source->word_size, size, bytes);
    for (size_t offset = 0; offset + source->word_size <= size; offset += source->word_size) {
        const uint64_t value = memory_decode(bytes + offset, source->word_size);

        count += value && is_return_address(space, value);
    }
    return count;
}

bool fiber_stack_is_plausible(const MemoryReader *memory, AddressSpace *space, uint64_t start,
                              uint64_t end)
{
    return end - start >= SMALLEST_STACK &&
           count_return_addresses(memory, space, end - TOP_BYTES, TOP_BYTES) >=
               RETURN_ADDRESSES_AT_TOP;
}

typedef struct {
    GArray *fibers;
    MemoryReader *memory;
    AddressSpace *space;
    const GArray *thread_stacks;
    uint64_t *lowest; /* for each fiber */
} FiberSearch;

static void consider_pointer(void *data, uint64_t address, uint64_t value)
{
    const FiberSearch *search = data;
    const FiberStack *first = (const FiberStack *)search->fibers->data;
    const FiberStack *fiber = span_at(search->fibers, value);

    if (!fiber || (address >= fiber->start && address < fiber->end) ||
        value < fiber->start + SWITCH_BYTES || value % memory_source(search->memory)->word_size)
        return;

    const ThreadStack *stack = span_at(search->thread_stacks, address);
    uint64_t *lowest = &search->lowest[fiber - first];
    if ((stack && (!stack->thread || address < stack->live)) || (*lowest && *lowest <= value))
        return;
    if (count_return_addresses(search->memory, search->space, value - SWITCH_BYTES / 2,
                               SWITCH_BYTES))
        *lowest = value;
}

void fiber_stacks_find_live(GArray *fibers, MemoryReader *memory, AddressSpace *space,
                            const GArray *thread_stacks)
{
    g_autofree uint64_t *lowest = g_new0(uint64_t, fibers->len);
    FiberSearch search = { fibers, memory, space, thread_stacks, lowest };

    if (!fibers->len)
        return;
    g_array_sort(fibers, span_by_start);

    FiberStack *all = (FiberStack *)fibers->data;
    memory_search_all(
        memory, &(WordSink){ all[0].start, all[fibers->len - 1].end, consider_pointer, &search });
    for (guint i = 0; i < fibers->len; i++)
        all[i].live = all[i].live ?: lowest[i];
}
