/* How the recorder has an agent patch the entries of functions. */
#ifndef PLUGPROF_WIRE_PROBES_H
#define PLUGPROF_WIRE_PROBES_H

#include "arch/probe_stub.h"
#include "wire/session.h"

/* Selects the code that the agent runs for a probe: see agent/probes/handler.h. */
typedef enum {
    PROBE_CALL,        /* times the call */
    PROBE_ALLOCATOR,   /* records a pool's or an allocator's blocks */
    PROBE_UNSAFE_CALL, /* reports the call if a real-time function makes it */
    /* On a plugin's jump to another module. Its data are the jump's address, then the size of the
     * plugin in the high half and the jump's offset in it in the low. */
    PROBE_TAIL_CALL,
    PROBE_REFERENCE,        /* reports a take or a drop: see wire/references.h */
    PROBE_REFERENCE_RESULT, /* the same, where that is known only at the return */
    PROBE_LOADER,           /* gives an _init to libraries that have none */
    PROBE_WINDOWS_HEAP,     /* see wire/windows.h for these three */
    PROBE_WINDOWS_MEMORY,
    PROBE_WINDOWS_CRASH,
    PROBE_UNIX_CALL,        /* on a dispatcher: sends a NOTE_UNIX_CALL */
    PROBE_WINDOWS_RESOURCE, /* see wire/windows_watch.h for these three */
    PROBE_WINDOWS_LOCK,
    PROBE_WINDOWS_UNLOAD,
    PROBE_KIND_COUNT
} ProbeKind;

typedef struct {
    WireU64 code_start, code_end; /* the pages to be written */
    WireU64 protection;           /* theirs, as PROT_ flags */
    WireU64 add_function_table;   /* in a Windows module: the address of RtlAddFunctionTable */
} ProbeModule;

/* Where patches can lie within reach of their module. */
typedef enum {
    PROBE_PLACE_GAP,   /* addresses that are not mapped */
    PROBE_PLACE_SPARE, /* bytes of the module's read-only pages that belong to no segment */
} ProbePlace;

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
