/* Calls a plugin as a managed runtime does: from code with no unwind table, which notes where the
 * return address will lie and reads it while the call is under way. */
#include <dlfcn.h>

#include "specimen.h"

static __attribute__((used)) const void **slot;
extern const char after_call[];

/* Calls function(check, 1, 2, ... 8). The last three arguments are on the stack. */
long call_bare(void (*check)(void), void *function);
__asm__(".text\n"
        "call_bare:\n"
        "mov %rsi, %r11; push $8; push $7; push $6\n"
        "lea -8(%rsp), %rax; mov %rax, slot(%rip); xor %eax, %eax\n"
        "mov $1, %esi; mov $2, %edx; mov $3, %ecx; mov $4, %r8d; mov $5, %r9d\n"
        "call *%r11\n"
        "after_call: add $24, %rsp; ret");

static void check(void)
{
    REQUIRE(*slot == after_call);
}

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW);

#ifdef FUNCTION
    call_bare(check, dlsym(plugin, FUNCTION));
    return dlclose(plugin);
#endif
    REQUIRE(call_bare(check, dlsym(plugin, "in_registers")) == 12);
    REQUIRE(call_bare(check, dlsym(plugin, "on_stack")) == 15678);
    REQUIRE(call_bare(check, dlsym(plugin, "variadic")) == 12345678);
    call_bare(check, dlsym(plugin, "passes_on"));
    return 0;
}
