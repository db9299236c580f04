/* long arch_system_call(const long words[7]), as arch/native.h describes it. */

    .text
    .globl arch_system_call
    .hidden arch_system_call
    .type arch_system_call, %function
    .p2align 2
arch_system_call:
    .cfi_startproc
    /* A frame of its own, since the kernel does not tell the link register of a blocked thread. */
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    ldp x4, x5, [x0, 40]
    ldp x2, x3, [x0, 24]
    ldr x1, [x0, 16]
    ldp x8, x0, [x0]
    svc 0
    ldp x29, x30, [sp], 16
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size arch_system_call, . - arch_system_call

    .section .note.GNU-stack, "", %progbits
