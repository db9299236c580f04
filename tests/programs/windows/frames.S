/* Functions with each shape of frame that .pdata can describe. Every label is exported. */
.macro label name
    .section .drectve
    .ascii " -export:\name"
    .text
    .globl \name
\name:
.endm

label leaf
    test %ecx, %ecx
    jz 1f
    ret
1:  ret
label after_leaf
    ret

/* As incremental linking makes each export. */
label thunk
    .byte 0xe9
    .long .Lunnamed - . - 4
.Lunnamed:
    .seh_proc unnamed
    .seh_endprologue
    ret
    .seh_endproc

/* As Microsoft's compiler does, it saves a register above the return address. */
label homing
    .seh_proc homing
    mov %rbp, 8(%rsp)
    push %rbx
    .seh_pushreg %rbx
label homing_prologue
    sub $0x1000, %rsp
    .seh_stackalloc 0x1000
    .seh_savereg %rbp, 0x1010
    .seh_endprologue
label homing_body
    jmp homing_body
label homing_add
    add $0x1000, %rsp
label homing_pop
    pop %rbx
label homing_jump
    jmp leaf
    .seh_endproc

label framed
    .seh_proc framed
    push %rbp
    .seh_pushreg %rbp
    sub $0x60, %rsp
    .seh_stackalloc 0x60
    lea 0x20(%rsp), %rbp
    .seh_setframe %rbp, 0x20
    mov %rbx, 0x10(%rsp)
    .seh_savereg %rbx, 0x10
    .seh_endprologue
label framed_body
    jmp *%rax
    lea 0x40(%rbp), %rsp
label framed_pop
    pop %rbp
    ret
    .seh_endproc

label framed_by_r13
    .seh_proc framed_by_r13
    push %r13
    .seh_pushreg %r13
    mov %rsp, %r13
    .seh_setframe %r13, 0
    .seh_endprologue
label r13_body
    ud2
    .seh_endproc

label trap
    .seh_proc trap
    .seh_pushframe
    sub $0x28, %rsp
    .seh_stackalloc 0x28
    .seh_endprologue
label trap_body
    ud2
    .seh_endproc

/* One function in three entries. The second saves more, and the third lies elsewhere. */
label split
    push %rbx
    nop
.Lsecond:
    push %rbp
    nop
.Lsecond_end:
    .fill 16, 1, 0xcc
.Lcold:
    nop
.Lcold_end:

    .section .pdata
    .rva split, .Lsecond, .Lsplit_info
    .rva .Lsecond, .Lsecond_end, .Lsecond_info
    .rva .Lcold, .Lcold_end, .Lcold_info

    .section .xdata
    .p2align 2
.Lsplit_info:
    .byte 1, 1, 1, 0, 1, 0x30, 0, 0
.Lsecond_info:
    .byte 0x21, 1, 1, 0, 1, 0x50, 0, 0
    .rva split, .Lsecond, .Lsplit_info
.Lcold_info:
    .byte 0x21, 0, 0, 0
    .rva split, .Lsecond, .Lsplit_info
