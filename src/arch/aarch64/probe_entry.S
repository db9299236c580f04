/* The routines in the agent that a probed function's entry and return pass through.
 *
 * To see a function return, its link register is pointed at a thunk. Thunk N always continues at
 * probe_return_addresses[N], and its unwind table says so. No state belongs to a single call, so
 * exceptions, longjmp, fibers and stack walks need no help from us.
 *
 * The layouts here are those of arch/probe_frame.h and arch/probe_stub.h. */

#define THUNKS 16384
#define FRAME_SIZE 160

.macro begin name
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* `transfer` is stp or ldp. */
.macro general_registers transfer
    \transfer x0, x1, [sp]
    \transfer x2, x3, [sp, 16]
    \transfer x4, x5, [sp, 32]
    \transfer x6, x7, [sp, 48]
    \transfer x8, x9, [sp, 64]
    \transfer x10, x11, [sp, 80]
    \transfer x12, x13, [sp, 96]
    \transfer x14, x15, [sp, 112]
    \transfer x18, x17, [sp, 128]
    \transfer x29, x30, [sp, 144]
.endm

/* With `resume` in x17: passes a ProbeFrame to `handler`, and leaves its result in x16. */
.macro call_with_frame handler
    sub sp, sp, FRAME_SIZE
    .cfi_def_cfa_offset FRAME_SIZE
    general_registers stp
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    add x29, sp, FRAME_SIZE - 16
    mov x0, sp
    bl \handler
    mov x16, x0
    general_registers ldp
    .cfi_restore x29
    .cfi_restore x30
    add sp, sp, FRAME_SIZE
    .cfi_def_cfa_offset 0
.endm

    .arch_extension simd /* the C code beside this is built without it */
    .text

begin probe_entry
    hint 34 /* bti c */
    call_with_frame probe_entered
    cbz x16, 1f
    add x30, x16, 4
1:  br x17
end probe_entry

begin probe_return
    call_with_frame probe_returned
    ret
end probe_return

#define DWARF_LINK 30
#define DWARF_SP 31
#define OP_AND 0x1a
#define OP_BREG(register) 0x70 + register, 0
#define OP_CONST(number) 0x09, (number) & 0xff
#define OP_DEREF_32 0x94, 4
#define OP_DUP 0x12
#define OP_PLUS 0x22
/* It also drops the signature that the probed function has given its return address. */
#define OP_THUNK_MASK 0x0e, 0xf0, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0

/* libgcc tells frames apart by their CFA, and this frame has no size. So its CFA is put two bytes
 * above the caller's stack pointer, which no other frame's can be. */
begin probe_thunks
    .cfi_def_cfa_offset 2
    /* DW_CFA_val_expression: the caller's sp is CFA - 2. */
    .cfi_escape 0x16, DWARF_SP, 3, OP_CONST(-2), OP_PLUS
    /* DW_CFA_expression: the thunk's last four bytes lead to its return address. */
    .cfi_escape 0x10, DWARF_LINK, 19, OP_BREG(DWARF_LINK), OP_THUNK_MASK, OP_AND
    .cfi_escape OP_CONST(12), OP_PLUS, OP_DUP, OP_DEREF_32, OP_PLUS

    .set index, 0
    .rept THUNKS
    nop /* an unwinder looks up the byte before a return address */
    bl probe_return
    brk 0
    .long probe_return_addresses + index * 8 - .
    .set index, index + 1
    .endr
end probe_thunks

.macro vector_registers transfer
    mov x16, sp
    \transfer {v0.16b - v3.16b}, [x16], 64
    \transfer {v4.16b - v7.16b}, [x16], 64
    \transfer {v8.16b - v11.16b}, [x16], 64
    \transfer {v12.16b - v15.16b}, [x16], 64
    \transfer {v16.16b - v19.16b}, [x16], 64
    \transfer {v20.16b - v23.16b}, [x16], 64
    \transfer {v24.16b - v27.16b}, [x16], 64
    \transfer {v28.16b - v31.16b}, [x16], 64
.endm

begin probe_call_saving_vectors
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    sub sp, sp, 32 * 16
    vector_registers st1
    blr x3
    vector_registers ld1
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
end probe_call_saving_vectors

    .hidden probe_return_addresses
    .section .note.GNU-stack, "", %progbits
