#include "arch/x86/tables.h"

#include <elf.h>
#include <linux/audit.h>

#define CODE(text)            \
    {                         \
        text, sizeof text - 1 \
    }

const Arch arch_x86_64 = {
    .name = "x86-64",
    .platform = "x86_64",
    .loader = "/lib64/ld-linux-x86-64.so.2",
    .kernel_for_timers = "5.9",
    .word_size = 8,
    .elf_machine = EM_X86_64,
    .relative_relocation = R_X86_64_RELATIVE,
    .red_zone = 128,
    .registers = { .sp = 7, .fp = 6, .base = 3, .link = -1, .pc = 16 },
    .call_numbers = native_call_numbers,
    .call_size = 2,
    .audit = AUDIT_ARCH_X86_64,
    .register_sets = (const uint32_t[]){ NT_FPREGSET, 0 },
    .signal_return = CODE("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), /* mov $15,%rax; syscall */
};

const Arch arch_i386 = {
    .name = "i386",
    .platform = "i686",
    .loader = "/lib/ld-linux.so.2",
    .kernel_for_timers = "5.9",
    .word_size = 4,
    .elf_machine = EM_386,
    .relative_relocation = R_386_RELATIVE,
    .registers = { .sp = 4, .fp = 5, .base = 3, .link = -1, .pc = 8 },
    .call_numbers = i386_call_numbers,
    .call_size = 2, /* int $0x80, which sysenter also returns past */
    .audit = AUDIT_ARCH_I386,
    .register_sets = (const uint32_t[]){ NT_FPREGSET, NT_PRXFPREG, NT_386_TLS, 0 },
    .signal_return = CODE("\xb8\xad\0\0\0\xcd\x80"), /* mov $173,%eax; int $0x80 */
};

const Arch *const arch_all[] = { &arch_x86_64, &arch_i386, NULL };
