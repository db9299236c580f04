#include "recorder/scan/glibc_heap.h"

#include "arch/native.h"

/* A block is aligned to 16 bytes. The word before it is its chunk's size, with three flags. */
enum { ALIGNMENT = 16, PREVIOUS_IN_USE = 1, IS_MAPPED = 2, FLAGS = 7 };
enum { CHUNKS_TO_TRUST = 16, SAFE_LINKING_SHIFT = 12 };

typedef struct {
    MemoryReader *memory;
    unsigned word;
    uint64_t end;
} GlibcHeap;

/* The block after this one, which is past the end for the last; 0 if its size makes no sense. */
static uint64_t next_block(const GlibcHeap *heap, uint64_t block)
{
    const uint64_t field = memory_word(heap->memory, block - heap->word);
    const uint64_t size = field & ~(uint64_t)FLAGS;

    if (size > heap->end - block + 2 * heap->word || field & IS_MAPPED)
        return 0;
    /* An outgrown heap ends in fence posts. */
    if (heap->end - (block - 2 * heap->word) - size <= 2 * ALIGNMENT)
        return heap->end + ALIGNMENT;
    return size >= ALIGNMENT && size % ALIGNMENT == 0 ? block + size : 0;
}

static bool begins_chunks(const GlibcHeap *heap, uint64_t block)
{
    if (!(memory_word(heap->memory, block - heap->word) & PREVIOUS_IN_USE))
        return false;
    for (unsigned i = 0; i < CHUNKS_TO_TRUST && block && block < heap->end; i++)
        block = next_block(heap, block);
    return block;
}

/* An arena's data can come first, and its size differs between releases. Returns the top chunk. */
static uint64_t visit_heap(const GlibcHeap *heap, uint64_t start, const HeapVisitor *visitor)
{
    uint64_t block = start + ALIGNMENT;

    while (block < start + MIN_PAGE_BYTES && !begins_chunks(heap, block))
        block += ALIGNMENT;
    if (block >= start + MIN_PAGE_BYTES) {
        visitor->other(visitor->data, start, heap->end);
        return 0;
    }
    for (uint64_t next; (next = next_block(heap, block)); block = next) {
        if (next >= heap->end)
            return block - 2 * heap->word;
        /* Only a peek, or the reader's window would move on and have to come back. */
        if (memory_peek(heap->memory, next - heap->word) & PREVIOUS_IN_USE)
            visitor->block(visitor->data, block, next - heap->word);
    }
    /* Another thread was in the middle of changing it, or the host calls sbrk. */
    visitor->other(visitor->data, block - 2 * heap->word, heap->end);
    return 0;
}

static uint64_t thread_heap_spacing(unsigned word_size)
{
    return word_size == 8 ? 64 << 20 : 1 << 20;
}

/* A thread's heap begins with its arena, the heap before it, its size and its writable size. */
static bool find_thread_heap(GlibcHeap *heap, uint64_t start, uint64_t limit, uint64_t *writable)
{
    const uint64_t arena = memory_word(heap->memory, start);
    const uint64_t size = memory_word(heap->memory, start + 2 * heap->word);

    *writable = memory_word(heap->memory, start + 3 * heap->word);
    heap->end = start + size;
    return arena && arena % PAGE_BYTES <= 8 * heap->word && size && size % PAGE_BYTES == 0 &&
           *writable % PAGE_BYTES == 0 && size <= *writable && *writable <= limit - start;
}

void glibc_heap_visit(MemoryReader *memory, const Mapping *mapping, HeapVisitor *visitor)
{
    GlibcHeap heap = { memory, memory_source(memory)->word_size, mapping->end };
    const uint64_t spacing = thread_heap_spacing(heap.word);
    uint64_t done = mapping->start, writable;

    if (strcmp(mapping->path, "[heap]") == 0) {
        visitor->main_top = visit_heap(&heap, mapping->start, visitor) ?: visitor->main_top;
        return;
    }
    /* The kernel merges neighbouring mappings, so one can hold several heaps, and more. */
    for (uint64_t start = (done + spacing - 1) / spacing * spacing;
         !mapping->inode && start < mapping->end; start += spacing) {
        if (start >= done && find_thread_heap(&heap, start, mapping->end, &writable)) {
            visitor->other(visitor->data, done, start);
            visit_heap(&heap, start, visitor);
            done = start + writable;
        }
    }
    visitor->other(visitor->data, done, mapping->end);
}

bool glibc_heap_contains(MemoryReader *memory, const Mapping *mapping, uint64_t address)
{
    GlibcHeap heap = { memory, memory_source(memory)->word_size };
    const uint64_t start = address - address % thread_heap_spacing(heap.word);
    uint64_t writable;

    return strcmp(mapping->path, "[heap]") == 0 ||
           (!mapping->inode && start >= mapping->start &&
            find_thread_heap(&heap, start, mapping->end, &writable) && address < start + writable);
}

bool glibc_heap_is_next_header(unsigned word_size, uint64_t block_end, uint64_t value)
{
    return (value + 2 * word_size) % ALIGNMENT == 0 && value + word_size >= block_end;
}

bool glibc_heap_is_cached(const MemoryReader *memory, uint64_t block)
{
    const unsigned word = memory_source(memory)->word_size;
    const uint64_t next = memory_peek(memory, block) ^ block >> SAFE_LINKING_SHIFT;
    const uint64_t size = memory_peek(memory, block - word) | FLAGS;

    /* A thread's cache links blocks, and a fast bin their headers. */
    return !next || (next % ALIGNMENT == 0 && (memory_peek(memory, next - word) | FLAGS) == size) ||
           ((next + 2 * word) % ALIGNMENT == 0 &&
            (memory_peek(memory, next + word) | FLAGS) == size);
}
