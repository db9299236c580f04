/* arch_signal_restorer, which x86-64 alone needs. The stack pointer points to a ucontext_t here,
 * and the unwind table finds each register in it, so that a handler of the host's that has
 * interrupted ours can walk the stack. */

#ifdef __x86_64__

/* DW_OP_breg7 (rsp) with the offset of gregs[place], as two bytes of LEB128. */
#define IN_CONTEXT(place) 0x77, (40 + 8 * place) & 0x7f | 0x80, (40 + 8 * place) >> 7

    .macro saved number, place
    .cfi_escape 0x10, \number, 3, IN_CONTEXT(\place) /* DW_CFA_expression */
    .endm

    .text
    .cfi_startproc simple
    .cfi_signal_frame
    .cfi_escape 0x0f, 4, IN_CONTEXT(15), 0x06 /* DW_CFA_def_cfa_expression, DW_OP_deref */
    .irp place, 0, 1, 2, 3, 4, 5, 6, 7
    saved (8 + \place), \place /* r8 to r15 */
    .endr
    saved 5, 8   /* rdi */
    saved 4, 9   /* rsi */
    saved 6, 10  /* rbp */
    saved 3, 11  /* rbx */
    saved 1, 12  /* rdx */
    saved 0, 13  /* rax */
    saved 2, 14  /* rcx */
    saved 7, 15  /* rsp */
    saved 16, 16 /* rip */
    nop /* unwinders look up the byte before a return address */

    .globl arch_signal_restorer
    .hidden arch_signal_restorer
    .type arch_signal_restorer, @function
arch_signal_restorer:
    movq $15, %rax /* rt_sigreturn */
    syscall
    .cfi_endproc
    .size arch_signal_restorer, . - arch_signal_restorer

#endif

    .section .note.GNU-stack, "", @progbits
