#include "arch/probe_code.h"

#include <glib.h>

ProbeCode *probe_code_new(const Arch *arch, const uint8_t *bytes, size_t size, uint64_t address,
                          FunctionStartFunc *function_start, void *data)
{
    const ProbeCode code = { arch, bytes, address, address + size, function_start, data };

    return g_memdup2(&code, sizeof code);
}

void probe_code_free(ProbeCode *code)
{
    g_free(code->far_targets);
    g_free(code);
}
