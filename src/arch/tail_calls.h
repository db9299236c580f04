/* Finds the places where a library's code jumps to an imported function and does not call it. */
#ifndef PLUGPROF_ARCH_TAIL_CALLS_H
#define PLUGPROF_ARCH_TAIL_CALLS_H

#include <glib.h>

#include "arch/arch.h"

typedef struct {
    const uint8_t *code; /* one executable segment */
    uint64_t address, size;
    uint64_t plt_start, plt_end;
    uint64_t got; /* what 32-bit code counts the places of slots from */
    /* Where the loader writes the addresses of the functions to look for: GOT slots, and in 32-bit
     * code that is not position-independent the jumps' own operands. */
    GHashTable *slots;
    /* Where the function around `address` starts. False if that is not known. */
    bool (*function_start)(void *data, uint64_t address, uint64_t *start);
    void *data;
    bool is_pe; /* its import stubs lie anywhere, and its leaf functions are in no table */
} TailCallSearch;

typedef struct {
    uint64_t address, slot;
    uint8_t size;
    bool is_conditional;
} TailJump;

/* Appends a TailJump for each such jump to `sites`. Each is confirmed by decoding its function from
 * the start. */
void arch_find_tail_calls(const Arch *arch, const TailCallSearch *search, GArray *sites);

#endif
