#include "recorder/features/unload/memory.h"

#include <fcntl.h>
#include <string.h>

enum { PAGE = 4096, WINDOW_PAGES = 64, MAP_PAGES = 2048, NOT_OPENED = -2 };

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)

struct Memory {
    MemorySource source;
    int pagemaps[2]; /* its own, and the original's */

    uint64_t map_start, map_end; /* the pages that `map` tells of */
    uint64_t map[MAP_PAGES];

    uint64_t start, end; /* the window */
    bool is_blank;
    uint8_t bytes[WINDOW_PAGES * PAGE];
};

Memory *memory_new(const MemorySource *source)
{
    Memory *memory = g_new(Memory, 1);

    memory->source = *source;
    memory->pagemaps[0] = memory->pagemaps[1] = NOT_OPENED;
    memory->map_start = memory->map_end = memory->start = memory->end = 0;
    return memory;
}

void memory_free(Memory *memory)
{
    for (size_t i = 0; i < G_N_ELEMENTS(memory->pagemaps); i++)
        if (memory->pagemaps[i] >= 0)
            close(memory->pagemaps[i]);
    g_free(memory);
}

const MemorySource *memory_source(const Memory *memory)
{
    return &memory->source;
}

static int compare_to_mapping(const void *key, const void *element)
{
    const uint64_t address = *(const uint64_t *)key;
    const Mapping *mapping = element;

    return address < mapping->start ? -1 : address >= mapping->end;
}

const Mapping *memory_mapping_at(const Memory *memory, uint64_t address)
{
    const GArray *mappings = memory->source.mappings;

    return mappings && mappings->len ? bsearch(&address, mappings->data, mappings->len,
                                               sizeof(Mapping), compare_to_mapping)
                                     : NULL;
}

/* A copy gets no page table entries for shared memory, so there the original's are asked. */
static void read_map(Memory *memory, uint64_t start, uint64_t limit, bool shared)
{
    const size_t size = MIN((limit - start) / PAGE, MAP_PAGES) * sizeof(uint64_t);
    int *pagemap = &memory->pagemaps[shared];

    if (*pagemap == NOT_OPENED) {
        g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", shared ? memory->source.original
                                                                           : memory->source.pid);

        *pagemap = open(path, O_RDONLY | O_CLOEXEC);
    }
    memory->map_start = start;
    memory->map_end = start + size / sizeof(uint64_t) * PAGE;
    if (pread(*pagemap, memory->map, size, (off_t)(start / PAGE * sizeof(uint64_t))) !=
        (ssize_t)size)
        for (size_t i = 0; i < size / sizeof(uint64_t); i++)
            memory->map[i] = PAGE_PRESENT;
    shared_beat(memory->source.shared);
}

static bool is_blank(const Memory *memory, uint64_t page, bool shared)
{
    const uint64_t entry = memory->map[(page - memory->map_start) / PAGE];

    return !(entry & (PAGE_PRESENT | PAGE_SWAPPED)) || (!shared && entry & PAGE_OF_FILE);
}

/* The window becomes a run of like pages from that of `address` on. It stays within one mapping:
 * the next may be a device's. */
static void move_window(Memory *memory, uint64_t address, uint64_t wanted_end)
{
    const Mapping *mapping = memory_mapping_at(memory, address);
    const bool shared = mapping && mapping->shared;
    const uint64_t start = address / PAGE * PAGE;
    uint64_t end = start + PAGE;

    if (start < memory->map_start || start >= memory->map_end)
        read_map(memory, start, mapping ? mapping->end : (wanted_end + PAGE - 1) / PAGE * PAGE,
                 shared);
    memory->is_blank = is_blank(memory, start, shared);
    while (end < memory->map_end && is_blank(memory, end, shared) == memory->is_blank &&
           (memory->is_blank || end - start < sizeof memory->bytes))
        end += PAGE;
    if (!memory->is_blank) {
        const size_t got = procfs_read_memory(memory->source.fd, start, end - start, memory->bytes);

        memory->is_blank = got < PAGE;
        end = start + MAX(got / PAGE, 1) * PAGE;
    }
    memory->start = start;
    memory->end = end;
}

static inline uint64_t word_in_window(const Memory *memory, uint64_t address, unsigned word_size)
{
    uint64_t value = 0;

    if (word_size == 8)
        memcpy(&value, memory->bytes + (address - memory->start), 8);
    else
        memcpy(&value, memory->bytes + (address - memory->start), 4);
    return value;
}

uint64_t memory_word(Memory *memory, uint64_t address)
{
    const unsigned word_size = memory->source.word_size;

    if (address % word_size || address > INT64_MAX)
        return 0;
    if (address < memory->start || address >= memory->end)
        move_window(memory, address, address + word_size);
    return memory->is_blank ? 0 : word_in_window(memory, address, word_size);
}

uint64_t memory_peek(const Memory *memory, uint64_t address)
{
    uint64_t value = 0;

    procfs_read_memory(memory->source.fd, address, memory->source.word_size, &value);
    return value;
}

void memory_search(Memory *memory, uint64_t start, uint64_t end, const WordSink *sink)
{
    const unsigned word_size = memory->source.word_size;
    const uint64_t low = sink->low, span = sink->high - sink->low;
    uint64_t address = (start + word_size - 1) & ~(uint64_t)(word_size - 1);

    end = MIN(end, INT64_MAX) & ~(uint64_t)(word_size - 1);
    while (address < end) {
        if (address < memory->start || address >= memory->end)
            move_window(memory, address, end);

        const uint64_t stop = MIN(end, memory->end);
        if (memory->is_blank)
            address = stop;
        for (; address < stop; address += word_size) {
            const uint64_t value = word_in_window(memory, address, word_size);

            if (value - low < span)
                sink->found(sink->data, address, value);
        }
    }
}
