#include "arch/arch.h"

#include <elf.h>

const Arch *arch_of_elf(unsigned machine, unsigned elf_class)
{
    const unsigned word_size = elf_class == ELFCLASS64 ? 8 : 4;

    for (const Arch *const *arch = arch_all; *arch; arch++)
        if ((*arch)->elf_machine == machine && (*arch)->word_size == word_size)
            return *arch;
    return NULL;
}
