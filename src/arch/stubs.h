/* Machine code for the hooks that C cannot express. It needs libc alone, so the agent can use it.
 * Each processor's stubs.h defines:
 *
 * ARCH_DEFINE_FORWARDER(name, choose)
 *     Defines the exported function `name`, of two word arguments. It passes them to the hidden
 *     function `choose`, then jumps to the function that `choose` returns, which thus sees the
 *     original return address.
 *
 * ARCH_DEFINE_TAIL_STUBS(stubs, table)
 *     Defines the hidden array `stubs`: TAIL_STUB_COUNT pieces of code, TAIL_STUB_BYTES apart. A
 *     tail jump to piece N becomes a call of `table[N].target` that seems, to an unwinder, to be
 *     made at `table[N].return_address`. With a link register no unwinder could step from there, so
 *     the walker puts that address in the stub's place. The target must take its arguments in
 *     registers.
 *
 * arch_redirect_jump(site, stub, patch)
 *     Fills in the JumpPatch that makes the jump at `site` go to `stub`. False if it is not a jump
 *     that arch_find_tail_calls() reports, or if it cannot reach that far. */
#ifndef PLUGPROF_ARCH_STUBS_H
#define PLUGPROF_ARCH_STUBS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "arch/select.h"

typedef struct {
    _Atomic uintptr_t return_address; /* 0 in an unused entry */
    uintptr_t target;
} TailStub;

typedef struct {
    uintptr_t address, word; /* what to write, and where */
    uintptr_t old_target;
} JumpPatch;

#define TAIL_STUB_COUNT 4096

/* clang-format off */
#define ARCH_NUMBER(macro) ARCH_STRING(macro)
#define ARCH_FUNCTION(name, body)                                                          \
    __asm__(".pushsection .text; .balign 16; .globl " name "; .type " name ", %function\n" \
            name ": .cfi_startproc\n" body "\n"                                            \
            ".cfi_endproc; .size " name ", . - " name "; .popsection")
/* clang-format on */

#include ARCH_HEADER(stubs.h)

#endif
