/* The inside of a ProbeCode, for each processor's part of arch/probe.h. */
#ifndef PLUGPROF_ARCH_PROBE_CODE_H
#define PLUGPROF_ARCH_PROBE_CODE_H

#include "arch/probe.h"

struct ProbeCode {
    const Arch *arch;
    const uint8_t *bytes;
    uint64_t start, end;
    FunctionStartFunc *function_start;
    void *data;
    uint8_t *far_targets; /* x86's: a bit for each byte that a 32-bit branch may lead to; or NULL */
};

static inline const uint8_t *probe_code_at(const ProbeCode *code, uint64_t address)
{
    return code->bytes + (address - code->start);
}

#endif
