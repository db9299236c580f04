/* See headers.S. */
OUTPUT_FORMAT(binary)
ENTRY(start)

SECTIONS {
    .headers 0 : { *(.headers) }
    .text ALIGN(4096) : {
        code_start = .;
        *(.text.start)
        start_end = .;
        *(.text* .rodata*)
    }
    .data ALIGN(4096) : {
        data_start = .;
        *(.data* .bss*)
        . = ALIGN(4096);
        image_end = .;
    }
    code_size = data_start - code_start;
    data_size = image_end - data_start;
    /DISCARD/ : { *(*) }
}
