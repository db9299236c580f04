/* Decides whether a function's entry can be patched, and generates the code for it. */
#ifndef PLUGPROF_ARCH_PROBE_H
#define PLUGPROF_ARCH_PROBE_H

#include "arch/arch.h"
#include "arch/probe_stub.h"

/* One executable segment, as it lies in the process after relocation. Not thread-safe. */
typedef struct ProbeCode ProbeCode;

/* Where the function that holds `address` starts. False if that is not known. */
typedef bool FunctionStartFunc(void *data, uint64_t address, uint64_t *start);

/* `bytes` must outlive the result. */
ProbeCode *probe_code_new(const Arch *arch, const uint8_t *bytes, size_t size, uint64_t address,
                          FunctionStartFunc *function_start, void *data);
void probe_code_free(ProbeCode *code);

/* NULL if a jump can replace the start of the function that has `size` bytes at `address`.
 * Otherwise the reason, as a clause such as "it is too short". With `may_repeat`, it does not
 * matter if the probe runs several times in one call. */
const char *probe_code_check(ProbeCode *code, uint64_t address, uint64_t size, bool may_repeat);

/* For a Windows function that has passed that check: NULL, or a further reason. */
const char *probe_code_check_windows(ProbeCode *code, uint64_t address);

/* What an instruction of a stub or thunk stands for in a stack walk. */
typedef struct {
    uint8_t offset; /* from the function's entry: the instruction whose frame it shares */
    uint8_t pushed; /* bytes by which the stack is deeper than it is there */
} ProbeOrigin;

typedef struct {
    uint8_t jump[PROBE_JUMP_SIZE]; /* for the function's entry */
    ProbeStub stub;                /* without what follows `after_call` */
    ProbeOrigin origins[PROBE_CODE_SIZE];
} GeneratedProbe;

/* For a function that has passed the check. `entry` is the agent's probe_entry(). False if the stub
 * is too far from something that it must reach. */
bool probe_code_generate(ProbeCode *code, uint64_t address, uint64_t stub_address, uint64_t entry,
                         GeneratedProbe *probe);

/* The bytes by which the stack is deeper than the real caller's, `offset` bytes into a thunk. */
unsigned probe_thunk_pushed(const Arch *arch, unsigned offset);

/* Whether the text of /proc/PID/status tells of a shadow stack, which probes would violate. */
bool probe_status_has_shadow_stack(const char *status);

#endif
