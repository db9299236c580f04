/* The routines in the agent that the stubs of Windows functions enter.
 *
 * Windows' unwind data cannot describe a thunk, so no return address is replaced here. To see a
 * function return, the routine calls it anew with a copy of its arguments, from an ordinary frame
 * that has unwind data in both DWARF's form and Windows'.
 *
 * The layouts are those of arch/probe_frame.h and agent/probes/windows.c. Every register is
 * preserved, and so is the stack's alignment. */
#ifdef __x86_64__

/* A ProbeFrame's registers. The arguments come in Windows' order. */
#define SAVED rax, rcx, rdx, r8, r9, rdi, rsi, r10, r11
#define SAVED_REVERSED r11, r10, rsi, rdi, r9, r8, rdx, rcx, rax
#define FRAME (-80)        /* from the frame pointer */
#define CALL (FRAME - 80)  /* the WindowsCall, which begins with the address to call */
#define REGISTER_ARGUMENTS 4

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

/* Passes the ProbeFrame and the WindowsCall. */
.macro call_handler handler
    lea FRAME(%rbp), %rdi
    lea CALL(%rbp), %rsi
    and $-16, %rsp
    call \handler
.endm

/* With `extra` 8, the routine puts a second return address below the real one, for its handler to
 * fill in. To the agent's walker and the recorder's, that is one more frame. */
.macro routine name, handler, extra
    .type \name\()_entry, @function
    .p2align 4
label \name\()_entry
    .cfi_startproc
    .cfi_def_cfa_offset 16
.if \extra
    pushq (%rsp)
    .cfi_adjust_cfa_offset 8
.endif
    pushq (%rsp)
    .cfi_adjust_cfa_offset 8
    mov %rbp, 8(%rsp)
    .cfi_offset %rbp, -16 - \extra
    lea 8(%rsp), %rbp
    .cfi_def_cfa %rbp, 16 + \extra
.L\name\()_framed:
    .irp register, SAVED_REVERSED
    push %\register
    .endr
    lea CALL(%rbp), %rsp
    call_handler \handler
    test %eax, %eax
    jz .L\name\()_resume

    mov %eax, %eax
    lea CALL(%rbp), %rsp
    jmp 2f
1:  pushq 8 + \extra(%rbp, %rax, 8)
    dec %rax
2:  cmp $REGISTER_ARGUMENTS, %rax
    ja 1b
    sub $8 * REGISTER_ARGUMENTS, %rsp
    .set place, FRAME
    .irp register, SAVED
    mov place(%rbp), %\register
    .set place, place + 8
    .endr
    .cfi_remember_state
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    call *CALL(%rbp)
label \name\()_return

    /* The frame gets the result, and keeps the arguments. */
    mov %rax, FRAME(%rbp)
    .irp register, SAVED_REVERSED
    push %\register
    .endr
    mov %rsp, CALL(%rbp)
    call_handler probe_windows_returned
    mov CALL(%rbp), %rsp
    .irp register, SAVED
    pop %\register
    .endr
    mov FRAME(%rbp), %rax
.L\name\()_unframed:
    leave
    .cfi_def_cfa %rsp, 8 + \extra
    .cfi_restore %rbp
.if \extra
    lea 8(%rsp), %rsp
    .cfi_def_cfa_offset 8
.endif
    ret

.L\name\()_resume:
    .cfi_restore_state
    lea FRAME(%rbp), %rsp
    .irp register, SAVED
    pop %\register
    .endr
    mov (%rbp), %rbp
    .cfi_def_cfa %rsp, 24 + \extra
    .cfi_restore %rbp
    .rept 1 + \extra / 8
    popq (%rsp)
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *(%rsp)
    .cfi_endproc
    .size \name\()_entry, . - \name\()_entry
.endm

/* A RUNTIME_FUNCTION. Its places count from the first routine. */
.macro function_entry name
    .long .L\name\()_framed - probe_windows_entry, .L\name\()_unframed - probe_windows_entry
    .long .L\name\()_unwind - probe_windows_entry
.endm

    .text
routine probe_windows, probe_windows_entered, 0
routine probe_windows_jump, probe_windows_jumped, 8

#define VERSION 1
#define RBP 5
#define SET_FRAME_REGISTER 0, 3
#define PUSH_RBP 0, RBP << 4
#define ALLOCATE_ONE_WORD 0, 2

    .p2align 2
label probe_windows_functions
    function_entry probe_windows
    function_entry probe_windows_jump
/* Each is an UNWIND_INFO: the version, the prologue's size, the count of codes, the frame register. */
.Lprobe_windows_unwind:
    .byte VERSION, 0, 2, RBP, SET_FRAME_REGISTER, PUSH_RBP
.Lprobe_windows_jump_unwind:
    .byte VERSION, 0, 3, RBP, SET_FRAME_REGISTER, PUSH_RBP, ALLOCATE_ONE_WORD, 0, 0

#endif
    .section .note.GNU-stack, "", @progbits
