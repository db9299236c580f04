/* Each label stands where one form of unwind rule holds. It is never run. */
#ifdef __x86_64__
#define WORD 8
#define SP 7
#define FP 6
#else
#define WORD 4
#define SP 4
#define FP 5
#endif
#define AX 0
#define BX 3
#define PC (2 * WORD)
#define PLACE(name) .globl name; .type name, @function; name: nop; .size name, 1
#define BREG(number) (0x70 + number)
#define DEREF 0x06
#define PLUS_UCONST 0x23
#define CFA_EXPRESSION 0x0f
#define REGISTER_EXPRESSION 0x10

#ifdef DEBUG_FRAME
    .cfi_sections .debug_frame
#endif
    .text
    .cfi_startproc
    PLACE(at_entry)
    .cfi_def_cfa_offset 5 * WORD
    .cfi_offset FP, -2 * WORD
    .cfi_offset BX, -3 * WORD
    PLACE(with_saved_registers)
    .cfi_remember_state
    .cfi_def_cfa FP, 2 * WORD
    PLACE(on_fp)
    .cfi_def_cfa BX, 4 * WORD
    PLACE(on_bx)
    .cfi_def_cfa AX, WORD
    PLACE(on_ax)
    .cfi_escape CFA_EXPRESSION, 5, BREG(SP), 5 * WORD, DEREF, PLUS_UCONST, WORD
    PLACE(with_moved_stack)
    .cfi_escape CFA_EXPRESSION, 5, BREG(SP), 5 * WORD, DEREF, PLUS_UCONST, 7 * WORD
    PLACE(with_odd_expression)
    .cfi_escape CFA_EXPRESSION, 3, BREG(FP), 0x80 - WORD, DEREF
    .cfi_escape REGISTER_EXPRESSION, FP, 2, BREG(FP), 0
    .cfi_same_value BX
    PLACE(with_realigned_stack)
    .cfi_restore_state
    PLACE(after_restore)
    .cfi_register PC, AX
    PLACE(with_return_in_register)
    .cfi_undefined PC
    PLACE(at_root)
    .cfi_endproc

    PLACE(without_tables)

    .section .note.GNU-stack, "", @progbits
