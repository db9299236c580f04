/* What the checking agent and the recorder share about misuse of the heap. */
#ifndef PLUGPROF_WIRE_MISUSE_H
#define PLUGPROF_WIRE_MISUSE_H

#include <stdbool.h>
#include <stdint.h>

/* A comment says what the `address` of a MisuseNote is. */
typedef enum {
    MISUSE_DOUBLE_FREE,
    MISUSE_INVALID_FREE,    /* what was freed; `block` is the one around that, or 0 */
    MISUSE_MISMATCHED_FREE, /* `families` is filled in */
    MISUSE_OVERFLOW,        /* the first byte that was found changed outside the block */
    MISUSE_LATE_WRITE,      /* the same, inside a freed block; 0 if only its checksum tells */
    MISUSE_WRITING,         /* the first bad byte of a write that the note's stack is making */
    MISUSE_WRONG_HEAP,      /* the block, which one of Windows' heaps made and another is given */
    MISUSE_KIND_COUNT
} MisuseKind;

typedef enum {
    MISUSE_PLUGINS_BLOCK = 1 << 0, /* a plugin allocated the block, or freed it the first time */
    MISUSE_PLUGINS_CALL = 1 << 1,  /* a plugin made the call that has the note's stack */
    MISUSE_ON_STACK = 1 << 2,      /* `address` lies in the caller's stack */
    MISUSE_IS_FREED = 1 << 3,      /* the block was freed by an earlier call */
} MisuseFlag;

/* The largest blocks of the quarantine's two parts. */
enum { QUARANTINE_SMALL_BLOCK = 1 << 10, QUARANTINE_LARGE_BLOCK = 256 << 10 };

/* The functions that make and free a block. CALLS_UNKNOWN goes with any other. */
typedef enum { CALLS_UNKNOWN, CALLS_MALLOC, CALLS_NEW, CALLS_NEW_ARRAY } CallFamily;
enum { CALL_FAMILY_COUNT = 4 };

/* The answer to REQUEST_CODE_OWNERS comes in the channel's hints. Each span has a module's start in
 * `range`, and in `rule` its end, times two, plus one of these. */
enum { OWNER_PLUGIN, OWNER_ACTS_FOR_CALLER };

/* Poison is the word that fills a plugin's new blocks and freed blocks. It is an address at which
 * nothing is mapped, so a use of it as a pointer faults. From the top, it consists of a fixed
 * prefix, a bit that is set in a freed block, the low bits of the block's address, and an offset
 * that leaves room for the members of a structure. */
typedef struct {
    uint64_t base;
    unsigned address_bits, offset_bits;
} PoisonLayout;

enum { POISON_OFFSET = 0x50, POISON_BLOCK_ALIGNMENT = 16 };

static inline PoisonLayout poison_layout(unsigned word_size)
{
    /* Below where the kernel puts position-independent programs, and far above other ones. */
    return word_size == 8 ? (PoisonLayout){ UINT64_C(0x3d0000000000), 27, 12 }
                          : (PoisonLayout){ 0x4c000000, 17, 8 };
}

static inline uint64_t poison_span(PoisonLayout layout)
{
    return UINT64_C(2) << (layout.address_bits + layout.offset_bits);
}

static inline uint64_t poison_word(PoisonLayout layout, uint64_t block, bool is_freed)
{
    const uint64_t low = block / POISON_BLOCK_ALIGNMENT % (UINT64_C(1) << layout.address_bits);

    return layout.base + (is_freed ? poison_span(layout) / 2 : 0) + (low << layout.offset_bits) +
           POISON_OFFSET;
}

/* The poison to which a small offset was added to give `address`, or 0. */
static inline uint64_t poison_near(PoisonLayout layout, uint64_t address)
{
    return address - layout.base < poison_span(layout)
               ? (address >> layout.offset_bits << layout.offset_bits) + POISON_OFFSET
               : 0;
}

static inline bool poison_is_freed(PoisonLayout layout, uint64_t poison)
{
    return poison - layout.base >= poison_span(layout) / 2;
}

#endif
