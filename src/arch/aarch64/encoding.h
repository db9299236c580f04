/* The few A64 instructions that plugprof reads or writes. Each is one word with fixed fields, so a
 * mask recognises it. This needs libc alone. */
#ifndef PLUGPROF_ARCH_AARCH64_ENCODING_H
#define PLUGPROF_ARCH_AARCH64_ENCODING_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { A64_SIZE = 4 };

#define A64_B 0x14000000u
#define A64_BL 0x94000000u
#define A64_RET 0xd65f03c0u
#define A64_SVC 0xd4000001u
#define A64_BR_X16 0xd61f0200u
#define A64_LDR_LITERAL 0x58000000u /* of an x register */
#define A64_ADR 0x10000000u
#define A64_ADRP 0x90000000u

static inline uint32_t a64_read(const uint8_t *code)
{
    uint32_t word;

    memcpy(&word, code, sizeof word);
    return word;
}

/* A signed field of `width` bits. */
static inline int64_t a64_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

static inline unsigned a64_destination(uint32_t word)
{
    return word & 31;
}

static inline unsigned a64_source(uint32_t word)
{
    return word >> 5 & 31;
}

static inline bool a64_is(uint32_t word, uint32_t opcode)
{
    return (word & (opcode == A64_B || opcode == A64_BL ? 0xfc000000 : 0x9f000000)) == opcode;
}

/* nop, bti, paciasp and the like. */
static inline bool a64_is_hint(uint32_t word)
{
    return (word & 0xfffff01f) == 0xd503201f;
}

/* The width of the distance in b.cond, cbz, cbnz, tbz or tbnz; 0 for another instruction. */
static inline unsigned a64_condition_width(uint32_t word)
{
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
        return 19;
    return (word & 0x7e000000) == 0x36000000 ? 14 : 0;
}

/* Where a direct branch at `address` leads, unless it is a call; else 0. */
static inline uint64_t a64_branch_target(uint32_t word, uint64_t address)
{
    const unsigned width = a64_condition_width(word);

    if (width)
        return address + (uint64_t)a64_field(word, 5, width) * A64_SIZE;
    return a64_is(word, A64_B) ? address + (uint64_t)a64_field(word, 0, 26) * A64_SIZE : 0;
}

/* What an adr or adrp at `address` computes. */
static inline uint64_t a64_address(uint32_t word, uint64_t address)
{
    const uint64_t distance = (uint64_t)a64_field(word, 5, 19) * 4 + (word >> 29 & 3);

    return a64_is(word, A64_ADRP) ? ((address >> 12) + distance) << 12 : address + distance;
}

/* The slot that `adrp x16, PAGE; ldr x17, [x16, OFFSET]` at `address` reads; 0 for other code. */
static inline uint64_t a64_plt_slot(const uint8_t *code, uint64_t address)
{
    const uint32_t page = a64_read(code), load = a64_read(code + A64_SIZE);

    return a64_is(page, A64_ADRP) && (load & 0xffc003ff) == 0xf9400211
               ? a64_address(page, address) + (uint64_t)(load >> 10 & 0xfff) * 8
               : 0;
}

/* A `b` at `from`; 0 if it cannot reach. */
static inline uint32_t a64_branch(uint64_t from, uint64_t to)
{
    const uint32_t word = A64_B | (uint32_t)((to - from) / A64_SIZE & 0x3ffffff);

    return a64_branch_target(word, from) == to ? word : 0;
}

#endif
