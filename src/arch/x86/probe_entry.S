/* The routines in the agent that a probed function's entry and return pass through.
 *
 * To see a function return, its return address is replaced with that of a thunk. Thunk N always
 * continues at probe_return_addresses[N], and its unwind table says so. No state belongs to a single
 * call, so exceptions, longjmp, fibers and stack walks need no help from us. The thunk is entered
 * through a real call, which keeps the processor's return predictor in step.
 *
 * The layouts here are those of arch/probe_frame.h and arch/probe_stub.h. */

#ifdef __x86_64__
#define WORD 8
#define AX %rax
#define CX %rcx
#define BP %rbp
#define SP %rsp
#define SIZED(instruction) instruction##q
#define SAVED_COUNT 9
#define SAVED rax, rdi, rsi, rdx, rcx, r8, r9, r10, r11
#define SAVED_REVERSED r11, r10, r9, r8, rcx, rdx, rsi, rdi, rax
#define VECTORS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define DWARF_SP 7
#define DWARF_PC 16
#else
#define WORD 4
#define AX %eax
#define CX %ecx
#define BP %ebp
#define SP %esp
#define SIZED(instruction) instruction##l
#define SAVED_COUNT 3
#define SAVED eax, ecx, edx
#define SAVED_REVERSED edx, ecx, eax
#define VECTORS 0, 1, 2, 3, 4, 5, 6, 7
#define DWARF_SP 4
#define DWARF_PC 8
#endif

#define THUNKS 16384
#define FRAME_SIZE ((SAVED_COUNT + 3) * WORD)

.macro begin name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* With `resume` and a return address on the stack: builds a ProbeFrame and passes it to `handler`.
 * The stack may have any alignment. */
.macro call_with_frame handler
    SIZED(push) (SP)
    .cfi_adjust_cfa_offset WORD
    mov BP, WORD(SP)
    .cfi_offset BP, -2 * WORD
    lea WORD(SP), BP
    .cfi_def_cfa BP, 2 * WORD
    .irp register, SAVED_REVERSED
    push %\register
    .endr
#ifdef __x86_64__
    mov SP, %rdi
    and $-16, SP
#else
    mov SP, AX
    sub $WORD, SP
    and $-16, SP
    mov AX, (SP)
#endif
    call \handler
    lea 2 * WORD - FRAME_SIZE(BP), SP
    .cfi_def_cfa SP, FRAME_SIZE
    mov (BP), BP
    .cfi_restore BP
.endm

/* Leaves the frame's last three words on the stack. Keeps the flags. */
.macro restore_registers
    .irp register, SAVED
    pop %\register
    .cfi_adjust_cfa_offset -WORD
    .endr
.endm

.macro grow words
    lea -\words * WORD(SP), SP
    .cfi_adjust_cfa_offset \words * WORD
.endm

/* Passes the ProbeStackTop that lies `depth` words up to the function in `pointer`, and runs
 * `use_result` on rax. Keeps the flags that this has set, and every register. */
.macro call_shortcut pointer, depth, use_result:vararg
    push %rax
    .cfi_adjust_cfa_offset WORD
    push %rdi
    .cfi_adjust_cfa_offset WORD
    lea (2 + \depth) * WORD(SP), %rdi
    call *\pointer(%rip)
    \use_result
    pop %rdi
    .cfi_adjust_cfa_offset -WORD
    pop %rax
    .cfi_adjust_cfa_offset -WORD
.endm

.macro keep_thunk offset
    mov AX, \offset(SP)
    test AX, AX
.endm

    .text

/* A thunk is entered with its own address, `resume` and the return address on the stack. */
begin probe_entry
    .cfi_def_cfa_offset 2 * WORD
#ifdef __x86_64__
    cmpq $0, probe_entry_shortcut(%rip)
    je .Lenter_with_frame
    grow 1
    call_shortcut probe_entry_shortcut, 1, keep_thunk 2*WORD
    jz 1f
    jmp *(SP)
1:  grow -1
.Lenter_with_frame:
#endif
    call_with_frame probe_entered
    mov SAVED_COUNT * WORD(SP), CX
    mov CX, (SAVED_COUNT + 1) * WORD(SP)
    keep_thunk SAVED_COUNT*WORD
    restore_registers
    jz .Lresume
    jmp *(SP)
    .cfi_adjust_cfa_offset WORD
.Lcalled_by_thunk:
    SIZED(pop) 2 * WORD(SP)
    .cfi_adjust_cfa_offset -WORD
.Lresume:
    grow -1
    jmp *(SP)
end probe_entry

begin probe_return
#ifdef __x86_64__
    cmpq $0, probe_return_shortcut(%rip)
    je .Lreturn_with_frame
    call_shortcut probe_return_shortcut, 0, test %al, %al
    jz .Lreturn_with_frame
    ret
.Lreturn_with_frame:
#endif
    /* Puts the address that the function returned to back in its place. */
    SIZED(push) (SP)
    .cfi_adjust_cfa_offset WORD
    SIZED(sub) $6, (SP)
    SIZED(pop) WORD(SP)
    call_with_frame probe_returned
    restore_registers
    SIZED(pop) (SP)
    .cfi_adjust_cfa_offset -WORD
    ret
end probe_return

#ifdef __x86_64__
/* Entered in the place of a stub's `resume`. Calls r11 with a copy of r10 words of arguments. */
begin probe_relay
    .cfi_def_cfa_offset 2 * WORD
    mov BP, (SP)
    .cfi_offset BP, -2 * WORD
    mov SP, BP
    .cfi_def_cfa_register BP
    jmp 2f
1:  pushq 2 * WORD(BP, %r10, WORD)
2:  dec %r10
    jns 1b
    call *%r11
    leave
    .cfi_def_cfa SP, WORD
    .cfi_restore BP
    ret
end probe_relay
#endif

#define OP_AND 0x1a
#define OP_BREG(register) 0x70 + register, 0
#define OP_CONST(number) 0x09, (number) & 0xff
#define OP_DEREF_32 0x94, 4
#define OP_DUP 0x12
#define OP_EQ 0x29
#define OP_GT 0x2b
#define OP_MUL 0x1e
#define OP_PLUS 0x22
#define OFFSET_IN_THUNK OP_BREG(DWARF_PC), OP_CONST(15), OP_AND

/* libgcc tells frames apart by their CFA, and this frame has no size. So its CFA is put two bytes
 * above the caller's stack pointer, which no other frame's can be. */
begin probe_thunks
    /* DW_CFA_def_cfa_expression: sp + 2, plus what is on the stack at this point of the thunk. */
    .cfi_escape 0x0f, 29, OP_BREG(DWARF_SP), OP_CONST(2), OP_PLUS
    .cfi_escape OFFSET_IN_THUNK, OP_CONST(0), OP_EQ, OP_CONST(3 * WORD), OP_MUL, OP_PLUS
    .cfi_escape OFFSET_IN_THUNK, OP_CONST(5), OP_GT, OP_CONST(WORD), OP_MUL, OP_PLUS
    /* DW_CFA_val_expression: the caller's sp is CFA - 2. */
    .cfi_escape 0x16, DWARF_SP, 3, OP_CONST(-2), OP_PLUS
    /* DW_CFA_expression: the thunk's last four bytes lead to its return address. */
    .cfi_escape 0x10, DWARF_PC, 12, OP_BREG(DWARF_PC), OP_CONST(-16), OP_AND, OP_CONST(12), OP_PLUS
    .cfi_escape OP_DUP, OP_DEREF_32, OP_PLUS

    .set index, 0
    .rept THUNKS
    call .Lcalled_by_thunk
    push AX /* room for the real return address */
    call probe_return
    ret
    .long probe_return_addresses + index * WORD - .
    .set index, index + 1
    .endr
end probe_thunks

begin probe_call_saving_vectors
    push BP
    .cfi_adjust_cfa_offset WORD
    .cfi_offset BP, -2 * WORD
    mov SP, BP
    .cfi_def_cfa_register BP
    sub $16 + 16 * 2 * WORD, SP
    and $-16, SP
    .irp number, VECTORS
    movaps %xmm\number, 16 + 16 * \number(SP)
    .endr
#ifdef __x86_64__
    call *%rcx
#else
    .irp argument, 0, 1, 2
    mov 8 + 4 * \argument(BP), AX
    mov AX, 4 * \argument(SP)
    .endr
    call *20(BP)
#endif
    .irp number, VECTORS
    movaps 16 + 16 * \number(SP), %xmm\number
    .endr
    leave
    .cfi_def_cfa SP, WORD
    .cfi_restore BP
    ret
end probe_call_saving_vectors

    .hidden probe_return_addresses
    .section .note.GNU-stack, "", @progbits
