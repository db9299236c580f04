/* Hooks the entry and return of functions in the host, for other features. The recorder decides
 * what is patched and generates the code; the agent installs it before the module has run. */
#ifndef PLUGPROF_RECORDER_FEATURES_PROBES_PROBES_H
#define PLUGPROF_RECORDER_FEATURES_PROBES_PROBES_H

#include "recorder/features/observer.h"
#include "wire/probes.h"

typedef struct Probes Probes;
/* The probes of one load of a module, while they are being chosen. */
typedef struct ProbePlan ProbePlan;

typedef struct {
    uint64_t address; /* of the function, in the module's file */
    uint64_t size;    /* of the function; 0 to have it found */
    const char *name; /* for PROBE_TAIL_CALL, which is put on a jump: that of its target */
    ProbeKind kind;
    uint64_t data[PROBE_DATA_WORDS]; /* for the agent's handler */
    bool is_optional;                /* a refusal is no blind spot */
    unsigned argument_count;         /* of a Windows function, or more; 0 if it is not known */
} Probe;

typedef struct {
    /* Called for each load in a process that has an agent, the program and its libraries
     * included, after relocation. The child of a fork inherits probes without a call. */
    void (*choose)(void *data, ProbePlan *plan, Process *process, const Load *load);
    /* Optional: the outcome, if `choose` added any probe. Either all were installed, or none was
     * and `refusal` says why; that has been recorded as a blind spot. */
    void (*installed)(void *data, Process *process, const Load *load, const char *refusal);
    void *data;
    uint32_t features;     /* that a blind spot affects */
    bool patches_agent;    /* `choose` is to be called for the agent's own library too */
    bool is_for_windows;   /* it is called for PE files alone, and costs other hosts nothing */
    bool is_for_unix_side; /* the same, for modules with TRAIT_WINDOWS_UNIX_SIDE */
} ProbeClient;

Probes *probes_new(Emitter *emitter, Shared *shared);
/* It frees `probes`. */
Observer probes_observer(Probes *probes);

/* Before any agent joins. `client` is copied. With no client, no code is patched. */
void probes_add_client(Probes *probes, const ProbeClient *client);

/* Before any agent joins. Every probe is then refused, and agents change no other code either. */
void probes_forbid_patching(Probes *probes);

/* Has `choose` called again for this load at the agent's next probes_install(), for functions that
 * no thread can be running yet. Those that have a probe already keep it. */
void probes_choose_again(Load *load);

/* Whether the function at this address in the process has been patched, or is being so. */
bool probes_has_probe(const Process *process, uint64_t address);

/* Adds all `count` probes or none. If one cannot be patched safely, it records a blind spot that
 * names the function and the reason, and returns false. A function takes one probe: a second of the
 * same kind is ignored, and one of another kind is refused. */
bool probe_plan_add(ProbePlan *plan, const Probe *probes, unsigned count);

#endif
