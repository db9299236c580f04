#include "arch/x86/tables.h"

#include <elf.h>

const Arch arch_x86_64 = {
    .name = "x86-64",
    .platform = "x86_64",
    .loader = "/lib64/ld-linux-x86-64.so.2",
    .word_size = 8,
    .elf_machine = EM_X86_64,
};

const Arch arch_i386 = {
    .name = "i386",
    .platform = "i686",
    .loader = "/lib/ld-linux.so.2",
    .word_size = 4,
    .elf_machine = EM_386,
};

const Arch *const arch_all[] = { &arch_x86_64, &arch_i386, NULL };
