/* What makes host.c a PE file. layout.ld links it at address 0, and writes it out as it lies in
 * memory. So an address here is both a PE file's relative address and an offset in the file. */

    .section .headers, "a"
    .ascii "MZ"
    .org 0x3c
    .long pe_header

pe_header:
    .ascii "PE\0\0"
    .short 0x8664, 2                 /* the machine; sections */
    .long 0, 0, 0                    /* a time; no symbols */
    .short sections - optional_header
    .short 0x23                      /* executable, with no relocations, for large addresses */

optional_header:
    .short 0x20b, 0                  /* 64 bit; the linker's version */
    .long code_size, data_size, 0
    .long start, code_start
    .quad 0x140000000                /* its base */
    .long 4096, 4096                 /* alignment in memory, and in the file */
    .short 6, 0, 0, 0, 6, 0          /* versions: of Windows, of the file, of the subsystem */
    .long 0, image_end, code_start, 0 /* sizes of the image and of the headers; no checksum */
    .short 3, 0x100                  /* for the console; its data is not executable */
    .quad 8 << 20, 4096, 1 << 20, 4096 /* reserved and committed: the stack, the heap */
    .long 0, 16                      /* directories follow */
    .long exports, exports_end - exports
    .long imports, imports_end - imports
    .long 0, 0
    .long functions, functions_end - functions
    .fill 12, 8, 0

sections:
    .ascii ".text\0\0\0"
    .long code_size, code_start, code_size, code_start, 0, 0, 0
    .long 0x60000020                 /* code, to run and read */
    .ascii ".data\0\0\0"
    .long data_size, data_start, data_size, data_start, 0, 0, 0
    .long 0xc0000040                 /* data, to read and write */

    .section .rodata
    .balign 4
functions:
    .long start, start_end, unwind_data
functions_end:

/* The function saves the frame pointer, and then sets it. */
unwind_data:
    .byte 1, 4, 2, 5                 /* the version; the prologue's size; steps; that register */
    .byte 4, 0x03
    .byte 1, 0x50

/* It gives that function a name in reports. */
exports:
    .long 0, 0, 0, program_name, 1, 1, 1, exported_address, exported_name, exported_ordinal
exported_address:
    .long start
exported_name:
    .long start_name
exported_ordinal:
    .short 0
program_name:
    .asciz "cycle.exe"
start_name:
    .asciz "main"
exports_end:

/* The loader replaces the address of each function's name with that of the function. */
.macro imports_from dll, names:vararg
    .pushsection .rodata.directory, "a"
    .long 0, 0, 0, name_of_\dll, slots_of_\dll
    .popsection
name_of_\dll:
    .asciz "\dll\().dll"

    .pushsection .data
    .balign 8
slots_of_\dll:
    .irp name, \names
    .globl \name
\name:
    .quad name_of_\name
    .endr
    .quad 0
    .popsection

    .irp name, \names
    .balign 2
name_of_\name:
    .short 0
    .asciz "\name"
    .endr
.endm

    .pushsection .rodata.directory, "a"
    .balign 4
imports:
    .popsection
    imports_from kernel32, CreateFileW, CreateFileMappingW, MapViewOfFile, GetFullPathNameW, \
        LoadLibraryExW, GetProcAddress, FreeLibrary, GetLastError, SetErrorMode, ExitProcess
    imports_from msvcrt, __wgetmainargs, _wtoi, _snprintf
    .section .rodata.directory, "a"
    .fill 5, 4, 0
imports_end:

    .section .note.GNU-stack, "", @progbits
