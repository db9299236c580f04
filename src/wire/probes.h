/* How the recorder has an agent patch the entries of functions. */
#ifndef PLUGPROF_WIRE_PROBES_H
#define PLUGPROF_WIRE_PROBES_H

#include "arch/probe_stub.h"
#include "wire/session.h"

enum { WIRE_PROBES = 1 << 8, WIRE_NO_PATCH = 1 << 9 }; /* in Session.features */
enum { REQUEST_FIRST_OF_PROBES = 192 };

/* Selects the code that the agent runs for a probe: see agent/probes/handler.h. */
typedef enum {
    PROBE_CALL,        /* times the call */
    PROBE_ALLOCATOR,   /* records a pool's or an allocator's blocks */
    PROBE_UNSAFE_CALL, /* reports the call if a real-time function makes it */
    PROBE_KIND_COUNT
} ProbeKind;

/* With WIRE_PROBES, the load hook installs the probes of one module after another. Each comment
 * gives a request's values, then its answer and what comes with that in the channel's `hints`. */
typedef enum {
    /* The agent's entry routine, its return thunks and their table of return addresses
     * -> the number of probes in the next module, or 0; a ProbeModule. */
    REQUEST_PROBE_MODULE = REQUEST_FIRST_OF_PROBES,
    /* Where the stubs will lie, the first probe wanted -> how many came; that many ProbePatch. */
    REQUEST_PROBE_PATCHES,
    /* 0, or the errno value that kept the agent from patching the module. */
    REQUEST_PROBES_DONE,
} ProbeRequestKind;

typedef struct {
    WireU64 code_start, code_end; /* the pages to be written */
    WireU64 protection;           /* theirs, as PROT_ flags */
} ProbeModule;

/* The agent keeps a module's patches in one executable array. */
typedef struct {
    ProbeStub stub;
    WireU64 address;
    uint8_t original[PROBE_JUMP_SIZE], jump[PROBE_JUMP_SIZE];
    uint8_t padding[24 - 2 * PROBE_JUMP_SIZE];
} ProbePatch;

_Static_assert(sizeof(ProbePatch) == 160, "one layout for all");

enum { PROBE_PATCHES_PER_ANSWER = sizeof(RuleHints) / sizeof(ProbePatch) };

#endif
