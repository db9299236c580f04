/* AArch64, for arch/stubs.h, which states the contract. Include that file, not this. */
#ifndef PLUGPROF_ARCH_AARCH64_STUBS_H
#define PLUGPROF_ARCH_AARCH64_STUBS_H

#include "arch/aarch64/encoding.h"

#define TAIL_STUB_BYTES 32

/* clang-format off */
#define ARCH_DEFINE_FORWARDER(name, choose)                                                  \
    ARCH_FUNCTION(#name,                                                                     \
        "hint 34\n" /* bti c */                                                              \
        "stp x29, x30, [sp, -32]!\n"                                                         \
        ".cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24\n"               \
        "mov x29, sp\n"                                                                      \
        "stp x0, x1, [sp, 16]\n"                                                             \
        "bl " #choose "\n"                                                                   \
        "mov x16, x0\n"                                                                      \
        "ldp x0, x1, [sp, 16]\n"                                                             \
        "ldp x29, x30, [sp], 32\n"                                                           \
        ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30\n"                        \
        "br x16")

/* The target is a PLT entry, which has no branch target mark. Only `ret` may jump to such code. */
#define ARCH_DEFINE_TAIL_STUBS(stubs, table)                                                 \
    ARCH_FUNCTION(#stubs,                                                                    \
        ".hidden " #stubs "\n"                                                               \
        ".set .Ltarget, 8\n"                                                                 \
        ".rept " ARCH_NUMBER(TAIL_STUB_COUNT) "\n"                                           \
        "stp x29, x30, [sp, -16]!\n"                                                         \
        ".cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"                \
        "mov x29, sp\n"                                                                      \
        "adrp x16, " #table " + .Ltarget\n"                                                  \
        "ldr x16, [x16, :lo12:" #table " + .Ltarget]\n"                                      \
        "adr x30, . + 8\n"                                                                   \
        "ret x16\n"                                                                          \
        "ldp x29, x30, [sp], 16\n"                                                           \
        ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30\n"                        \
        "ret\n"                                                                              \
        ".set .Ltarget, .Ltarget + 16\n"                                                     \
        ".endr")
/* clang-format on */

static inline bool arch_redirect_jump(uintptr_t site, uintptr_t stub, JumpPatch *patch)
{
    const uint32_t old = a64_read((const uint8_t *)site), branch = a64_branch(site, stub);

    if (!a64_is(old, A64_B) || !branch)
        return false;
    patch->address = site - site % sizeof patch->word;
    patch->word = *(const uintptr_t *)patch->address;
    patch->old_target = a64_branch_target(old, site);
    memcpy((char *)&patch->word + (site - patch->address), &branch, sizeof branch);
    return true;
}

#endif
