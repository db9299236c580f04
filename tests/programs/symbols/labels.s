/* Code whose symbols have no size. Each piece is 16 bytes long, and is never run. */
    .text

    .globl typed
    .type typed, %function
typed:
    .skip 16

untyped:
    .skip 16

    .type sized, %function
sized:
    .skip 8
inner_label:
    .skip 8
    .size sized, 16

    /* No symbol covers this. */
    .skip 16

before_nameless:
    .skip 16

    /* A function that only its unwind table shows. */
    .cfi_startproc
    .skip 16
    .cfi_endproc

end_of_labels:
    .skip 16

    .section .note.GNU-stack, "", %progbits
