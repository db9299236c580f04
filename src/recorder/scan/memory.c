#include "recorder/scan/memory.h"

#include <sys/mman.h>
#include <sys/uio.h>

#include "arch/native.h"
#include "recorder/os/pagemap.h"

enum { WINDOW_PAGES = 64, MAP_PAGES = 2048, NOT_OPENED = -2, MAPPING_COST = 16 << 10 };

struct MemoryReader {
    MemorySource source;
    int pagemaps[2]; /* its own, and the original's */

    uint64_t map_start, map_end; /* the pages that `map` tells of */
    PagemapEntry map[MAP_PAGES];

    uint64_t start, end; /* the window */
    uint64_t bytes_read;
    bool is_blank;
    uint8_t bytes[WINDOW_PAGES * MAX_PAGE_BYTES];
};

MemoryReader *memory_new(const MemorySource *source)
{
    MemoryReader *memory = g_new(MemoryReader, 1);

    memory->source = *source;
    memory->pagemaps[0] = memory->pagemaps[1] = NOT_OPENED;
    memory->map_start = memory->map_end = memory->start = memory->end = 0;
    memory->bytes_read = 0;
    return memory;
}

void memory_free(MemoryReader *memory)
{
    for (size_t i = 0; i < G_N_ELEMENTS(memory->pagemaps); i++)
        if (memory->pagemaps[i] >= 0)
            close(memory->pagemaps[i]);
    g_free(memory);
}

const MemorySource *memory_source(const MemoryReader *memory)
{
    return &memory->source;
}

const Mapping *memory_mapping_at(const MemoryReader *memory, uint64_t address)
{
    return span_at(memory->source.mappings, address);
}

bool mapping_can_hold_pointers(const Mapping *mapping)
{
    const char *path = mapping->path;

    if (!(mapping->protection & PROT_READ) ||
        (mapping->inode && !(mapping->protection & PROT_WRITE)))
        return false;
    if (g_str_has_prefix(path, "/dev/"))
        return g_str_has_prefix(path, "/dev/zero") || g_str_has_prefix(path, "/dev/shm/");
    return !g_str_has_prefix(path, "[v") && !g_str_has_prefix(path, "anon_inode:") &&
           !g_str_has_prefix(path, "/sys/") && !g_str_has_prefix(path, "/memfd:plugprof");
}

/* The agent's memory for a thread begins with the address of its channel. */
bool memory_is_agents(const MemoryReader *memory, const Mapping *mapping)
{
    const Mapping *target = memory_mapping_at(memory, memory_peek(memory, mapping->start));

    return target && g_str_has_prefix(target->path, "/memfd:plugprof");
}

bool memory_has_guard(const MemoryReader *memory, const Mapping *mapping)
{
    const Mapping *below = memory_mapping_at(memory, mapping->start - 1);

    return !mapping->inode && below && !below->inode && below->protection == PROT_NONE;
}

uint64_t memory_cost(const MemoryReader *memory)
{
    return memory->bytes_read + (uint64_t)memory->source.mappings->len * MAPPING_COST;
}

void memory_add_cost(MemoryReader *memory, const MemoryReader *other)
{
    memory->bytes_read += other->bytes_read;
}

/* A copy gets no page table entries for shared memory, so there the original's are asked. */
static void read_map(MemoryReader *memory, uint64_t start, uint64_t limit, bool shared)
{
    const size_t count = MIN((limit - start) / PAGE_BYTES, MAP_PAGES);
    int *pagemap = &memory->pagemaps[shared];

    if (*pagemap == NOT_OPENED)
        *pagemap = pagemap_open(shared ? memory->source.original : memory->source.pid);
    memory->map_start = start;
    memory->map_end = start + count * PAGE_BYTES;
    pagemap_read(*pagemap, start, count, memory->map);
    shared_beat(memory->source.shared);
}

static bool is_blank(const MemoryReader *memory, uint64_t page, bool shared)
{
    const PagemapEntry entry = memory->map[(page - memory->map_start) / PAGE_BYTES];

    return !page_is_populated(entry) || (!shared && page_is_file_backed(entry));
}

/* The descriptor copies each page twice, but needs no right to trace, and reads protected pages. */
static size_t read_window(MemoryReader *memory, uint64_t start, size_t size)
{
    const struct iovec to = { memory->bytes, size }, from = { (void *)start, size };

    if (size > PAGE_BYTES &&
        process_vm_readv(memory->source.pid, &to, 1, &from, 1, 0) == (ssize_t)size)
        return size;
    return procfs_read_memory(memory->source.fd, start, size, memory->bytes);
}

/* The window becomes a run of like pages from that of `address` on. It stays within one mapping:
 * the next may be a device's. */
static void move_window(MemoryReader *memory, uint64_t address, uint64_t wanted_end)
{
    const Mapping *mapping = memory_mapping_at(memory, address);
    const bool shared = mapping && mapping->shared;
    const uint64_t start = page_floor(address);
    uint64_t end = start + PAGE_BYTES;

    if (start < memory->map_start || start >= memory->map_end)
        read_map(memory, start, mapping ? mapping->end : page_ceil(wanted_end), shared);
    memory->is_blank = is_blank(memory, start, shared);
    while (end < memory->map_end && is_blank(memory, end, shared) == memory->is_blank &&
           (memory->is_blank || end - start < sizeof memory->bytes))
        end += PAGE_BYTES;
    if (!memory->is_blank) {
        const size_t got = read_window(memory, start, end - start);

        memory->bytes_read += got;
        memory->is_blank = got < PAGE_BYTES;
        end = start + MAX(got / PAGE_BYTES, 1) * PAGE_BYTES;
    }
    memory->start = start;
    memory->end = end;
}

static inline const uint8_t *in_window(const MemoryReader *memory, uint64_t address)
{
    return memory->bytes + (address - memory->start);
}

uint64_t memory_word(MemoryReader *memory, uint64_t address)
{
    const unsigned word_size = memory->source.word_size;

    if (address % word_size || address > INT64_MAX)
        return 0;
    if (address < memory->start || address >= memory->end)
        move_window(memory, address, address + word_size);
    return memory->is_blank ? 0 : memory_decode(in_window(memory, address), word_size);
}

uint64_t memory_peek(const MemoryReader *memory, uint64_t address)
{
    const unsigned word_size = memory->source.word_size;
    uint64_t value = 0;

    if (address >= memory->start && address < memory->end && memory->end - address >= word_size &&
        !memory->is_blank)
        return memory_decode(in_window(memory, address), word_size);
    procfs_read_memory(memory->source.fd, address, word_size, &value);
    return value;
}

/* Inlined once for each word size, which leaves a load, a subtraction and a branch for each word.
 */
static inline __attribute__((always_inline)) void search_window(const MemoryReader *memory,
                                                                uint64_t start, uint64_t end,
                                                                unsigned word_size,
                                                                const WordSink *sink)
{
    const uint64_t low = sink->low, span = sink->high - sink->low;
    const uint8_t *const first = in_window(memory, start), *const last = in_window(memory, end);

#pragma GCC unroll 4
    for (const uint8_t *bytes = first; bytes < last; bytes += word_size) {
        const uint64_t value = memory_decode(bytes, word_size);

        if (G_UNLIKELY(value - low < span))
            sink->found(sink->data, start + (uint64_t)(bytes - first), value);
    }
}

/* The same for 64-bit words. It passes over each cache line in which no upper half is in range. */
static void sift_window(const MemoryReader *memory, uint64_t start, uint64_t end,
                        const WordSink *sink)
{
    typedef uint32_t Halves __attribute__((vector_size(16), aligned(1), may_alias));
    enum { LINE = 4 * sizeof(Halves) };
    const uint32_t low = (uint32_t)(sink->low >> 32), span = (uint32_t)(sink->high >> 32) - low;

    for (; end - start >= LINE; start += LINE) {
        const Halves *line = (const Halves *)in_window(memory, start);
        const Halves fits = (Halves)((line[0] - low <= span) | (line[1] - low <= span) |
                                     (line[2] - low <= span) | (line[3] - low <= span));

        if (fits[1] | fits[3])
            search_window(memory, start, start + LINE, 8, sink);
    }
    search_window(memory, start, end, 8, sink);
}

/* For a word at each of `count` bytes, which stand for those from `start` on. */
static inline __attribute__((always_inline)) void search_bytes(const uint8_t *bytes, size_t count,
                                                               uint64_t start, unsigned word_size,
                                                               const WordSink *sink)
{
    const uint64_t low = sink->low, span = sink->high - sink->low;

#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        const uint64_t value = memory_decode(bytes + i, word_size);

        if (G_UNLIKELY(value - low < span))
            sink->found(sink->data, start + i, value);
    }
}

typedef uint8_t Bytes __attribute__((vector_size(16), aligned(1), may_alias));

typedef union {
    Bytes bytes;
    uint64_t halves[2];
} Places;

/* The places from `tops` on that have a byte from `low` to `low + span`, and then a zero. */
static inline Bytes places_that_fit(const uint8_t *tops, uint8_t low, uint8_t span)
{
    return (Bytes)(*(const Bytes *)tops - low <= span) & (Bytes)(*(const Bytes *)(tops + 1) == 0);
}

static void search_places(const uint8_t *bytes, Places places, uint64_t start, const WordSink *sink)
{
    for (size_t half = 0; half < 2; half++) {
        for (uint64_t left = places.halves[half]; left; left &= left - 1) {
            const size_t at = 8 * half + (unsigned)__builtin_ctzll(left) / 8;

            search_bytes(bytes + at, 1, start + at, 8, sink);
        }
    }
}

/* The same for 64-bit words. Few places have the right two highest bytes, which are compared for a
 * cache line at once. */
static void sift_bytes(const uint8_t *bytes, size_t count, uint64_t start, const WordSink *sink)
{
    enum { STEP = sizeof(Bytes), LINE = 4 * STEP };
    const unsigned top = MIN((g_bit_storage(sink->high) - 1) / 8, 6);
    const uint8_t low = (uint8_t)(sink->low >> 8 * top);
    const uint8_t span = (uint8_t)((sink->high >> 8 * top) - low);
    const size_t sifted = sink->high >> 8 * top <= UINT8_MAX ? count - count % STEP : 0;

    for (size_t line = 0; line < sifted; line += LINE) {
        const size_t end = MIN(line + LINE, sifted);
        Places any = { { 0 } };

        if (end - line == LINE) {
#pragma GCC unroll 4
            for (size_t step = 0; step < LINE; step += STEP)
                any.bytes |= places_that_fit(bytes + line + step + top, low, span);
            if (!(any.halves[0] | any.halves[1]))
                continue;
        }
        for (size_t at = line; at < end; at += STEP)
            search_places(bytes + at, (Places){ places_that_fit(bytes + at + top, low, span) & 1 },
                          start + at, sink);
    }
    search_bytes(bytes + sifted, count - sifted, start + sifted, 8, sink);
}

static void search_unaligned(MemoryReader *memory, uint64_t address, uint64_t end,
                             const WordSink *sink)
{
    const unsigned word_size = memory->source.word_size;

    while (address + word_size <= end) {
        if (address < memory->start || address >= memory->end)
            move_window(memory, address, end);

        const uint64_t stop = MIN(end, memory->end);
        const size_t count = stop - address >= word_size ? stop - address - word_size + 1 : 0;
        uint8_t seam[2 * sizeof(uint64_t)] = { 0 };

        if (!memory->is_blank && word_size == 8)
            sift_bytes(in_window(memory, address), count, address, sink);
        else if (!memory->is_blank)
            search_bytes(in_window(memory, address), count, address, 4, sink);
        /* The words that begin in this window and end in the next. */
        address += count;
        if (!memory->is_blank && address + word_size <= end) {
            procfs_read_memory(memory->source.fd, address, stop - address + word_size, seam);
            search_bytes(seam, MIN(stop, end - word_size + 1) - address, address, word_size, sink);
        }
        address = stop;
    }
}

void memory_search(MemoryReader *memory, uint64_t start, uint64_t end, const WordSink *sink)
{
    const unsigned word_size = memory->source.word_size;
    uint64_t address = (start + word_size - 1) & ~(uint64_t)(word_size - 1);

    if (sink->takes_unaligned) {
        search_unaligned(memory, MIN(start, INT64_MAX), MIN(end, INT64_MAX), sink);
        return;
    }
    end = MIN(end, INT64_MAX) & ~(uint64_t)(word_size - 1);
    while (address < end) {
        if (address < memory->start || address >= memory->end)
            move_window(memory, address, end);

        const uint64_t stop = MIN(end, memory->end);
        if (!memory->is_blank && word_size == 8)
            sift_window(memory, address, stop, sink);
        else if (!memory->is_blank)
            search_window(memory, address, stop, 4, sink);
        address = stop;
    }
}
