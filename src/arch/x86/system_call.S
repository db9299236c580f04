/* long arch_system_call(const long words[7]), as arch/native.h describes it. */

    .text
    .globl arch_system_call
    .hidden arch_system_call
    .type arch_system_call, @function
arch_system_call:
    .cfi_startproc
#ifdef __x86_64__
    mov (%rdi), %rax
    mov 16(%rdi), %rsi
    mov 24(%rdi), %rdx
    mov 32(%rdi), %r10
    mov 40(%rdi), %r8
    mov 48(%rdi), %r9
    mov 8(%rdi), %rdi
    syscall
#else
    .irp register, ebx, esi, edi, ebp
    push %\register
    .cfi_adjust_cfa_offset 4
    .cfi_rel_offset %\register, 0
    .endr
    mov 20(%esp), %eax
    mov 4(%eax), %ebx
    mov 8(%eax), %ecx
    mov 12(%eax), %edx
    mov 16(%eax), %esi
    mov 20(%eax), %edi
    mov 24(%eax), %ebp
    mov (%eax), %eax
    int $0x80
    .irp register, ebp, edi, esi, ebx
    pop %\register
    .cfi_adjust_cfa_offset -4
    .cfi_restore %\register
    .endr
#endif
    ret
    .cfi_endproc
    .size arch_system_call, . - arch_system_call

    .section .note.GNU-stack, "", @progbits
