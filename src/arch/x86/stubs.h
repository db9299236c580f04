/* x86-64 and i386, for arch/stubs.h, which states the contract. Include that file, not this. */
#ifndef PLUGPROF_ARCH_X86_STUBS_H
#define PLUGPROF_ARCH_X86_STUBS_H

#define TAIL_STUB_BYTES 16

/* clang-format off */
#ifdef __x86_64__

#define ARCH_DEFINE_FORWARDER(name, choose)                  \
    ARCH_FUNCTION(#name,                                      \
        "endbr64\n"                                          \
        "push %rdi; .cfi_adjust_cfa_offset 8\n"              \
        "push %rsi; .cfi_adjust_cfa_offset 8\n"              \
        "sub $8, %rsp; .cfi_adjust_cfa_offset 8\n"           \
        "call " #choose "\n"                                 \
        "add $8, %rsp; .cfi_adjust_cfa_offset -8\n"          \
        "pop %rsi; .cfi_adjust_cfa_offset -8\n"              \
        "pop %rdi; .cfi_adjust_cfa_offset -8\n"              \
        "jmp *%rax")

/* The word on top of the stack is a return address throughout, so the CFI never changes. */
#define ARCH_DEFINE_TAIL_STUBS(stubs, table)                 \
    ARCH_FUNCTION(#stubs,                                     \
        ".hidden " #stubs "\n"                               \
        ".set .Lentry, 0\n"                                  \
        ".rept " ARCH_NUMBER(TAIL_STUB_COUNT) "\n"            \
        "lea " #table " + .Lentry(%rip), %r11\n"             \
        "push (%r11)\n"                                      \
        "call *8(%r11)\n"                                    \
        "pop %rcx\n"                                         \
        "ret\n"                                              \
        ".set .Lentry, .Lentry + 16\n"                       \
        ".balign 16\n"                                       \
        ".endr")

#else

#define ARCH_DEFINE_FORWARDER(name, choose)                  \
    ARCH_FUNCTION(#name,                                      \
        "sub $4, %esp; .cfi_adjust_cfa_offset 4\n"           \
        "push 12(%esp); .cfi_adjust_cfa_offset 4\n"          \
        "push 12(%esp); .cfi_adjust_cfa_offset 4\n"          \
        "call " #choose "\n"                                 \
        "add $12, %esp; .cfi_adjust_cfa_offset -12\n"        \
        "jmp *%eax")

/* On i386 all arguments are on the stack, so no jump can be turned into a call. */
#define ARCH_DEFINE_TAIL_STUBS(stubs, table) ARCH_FUNCTION(#stubs, ".hidden " #stubs "\nud2")

#endif
/* clang-format on */

static inline bool arch_redirect_jump(uintptr_t site, uintptr_t stub, JumpPatch *patch)
{
    enum { JUMP = 0xe9, NOP = 0x90, OPERAND = sizeof(int32_t) };
    const uint8_t *code = (const uint8_t *)site;
    const bool is_indirect = code[0] == 0xff && code[1] == 0x25;
    const bool is_conditional = code[0] == 0x0f && code[1] >> 4 == 0x8;
    const uintptr_t end = site + (code[0] == JUMP ? 1 : 2) + OPERAND;
    const int32_t distance = (int32_t)(stub - end);
    uint8_t word[sizeof(uint64_t)];
    int32_t old;

    if (sizeof(void *) != sizeof word || !(code[0] == JUMP || is_indirect || is_conditional) ||
        end + (uintptr_t)(intptr_t)distance != stub)
        return false;
    patch->address = end - sizeof word;
    memcpy(word, (const void *)patch->address, sizeof word);
    memcpy(&old, word + sizeof word - OPERAND, OPERAND);
    memcpy(word + sizeof word - OPERAND, &distance, OPERAND);
    patch->old_target = end + (uintptr_t)(intptr_t)old;
    if (is_indirect) {
        patch->old_target = *(const uintptr_t *)patch->old_target;
        word[sizeof word - OPERAND - 2] = NOP;
        word[sizeof word - OPERAND - 1] = JUMP;
    }
    memcpy(&patch->word, word, sizeof patch->word);
    return true;
}

#endif
