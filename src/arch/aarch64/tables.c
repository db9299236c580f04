#include <elf.h>
#include <linux/audit.h>

#include "arch/arch.h"
#include "arch/call_names.h"

static const Arch aarch64 = {
    .name = "AArch64",
    .platform = "aarch64",
    .loader = "/lib/ld-linux-aarch64.so.1",
    .kernel_for_timers = "5.16",
    .word_size = 8,
    .elf_machine = EM_AARCH64,
    .relative_relocation = R_AARCH64_RELATIVE,
    .registers = { .sp = 31, .fp = 29, .base = -1, .link = 30, .pc = 32 },
    .call_numbers = native_call_numbers,
    .call_size = 4,
    .audit = AUDIT_ARCH_AARCH64,
    .register_sets = (const uint32_t[]){ NT_FPREGSET, NT_ARM_TLS, NT_ARM_PAC_MASK, 0 },
    .signal_return = { "\x68\x11\x80\xd2\x01\0\0\xd4", 8 }, /* mov x8, 139; svc 0 */
};

const Arch *const arch_all[] = { &aarch64, NULL };
