/* Leaves a debugger's breakpoint on dlmopen(), before any other library has started. */
#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>

#include "specimen.h"

__attribute__((constructor)) static void set_breakpoint(void)
{
    const uintptr_t page = (uintptr_t)dlmopen & -(uintptr_t)4096;

    REQUIRE(mprotect((void *)page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    *(volatile uint8_t *)dlmopen = 0xcc;
}
