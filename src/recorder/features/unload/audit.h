/* What the unload check knows of one process, and the means that its parts share.
 *
 * A finding stays here for as long as it can be withdrawn: a block or descriptor that the host
 * releases later was handed over, not lost. The recording gets only what stands in the end. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_AUDIT_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_AUDIT_H

#include "recorder/session/parts.h"
#include "wire/check.h"

/* Who answers for something, and how it came to that. */
typedef struct {
    Module *plugin;
    uint32_t load;  /* which of its loads, from 1 */
    uint32_t flags; /* FindingFlag */
    Timestamp time;
} Charge;

typedef struct {
    FindingKind kind;
    Charge charge;
    StackId stack, other_stack;
    int64_t count, bytes;
    const char *subject, *detail; /* or NULL */
} Observation;

/* One stay of a plugin, or of a library that a plugin brought in. */
typedef struct {
    Load load;
    uint32_t number; /* of the plugin's load */
    bool inherited;  /* through a fork */
    Observation pin; /* why dlclose last failed to unload it; its kind is 0 if it never did */
    GHashTable *statics;
    unsigned statics_built, statics_destroyed;
} Stay;

typedef struct Leftovers Leftovers;
typedef struct Resources Resources;
typedef struct Statics Statics;

typedef struct {
    Parts *parts;
    Process *process;
    GPtrArray *stays;        /* Stay */
    GHashTable *load_counts; /* a plugin's path -> its loads so far, of all versions */
    GStringChunk *text;
    Leftovers *leftovers;
    Resources *resources;
    Statics *statics;
    GHashTable *thread_stacks;      /* pthread_t -> ThreadStack */
    GHashTable *thread_destructors; /* Thread -> Module -> the StackId that registered one */
    uint32_t departures;
    bool has_exited; /* it has come to its verdict at exit */
    /* The thread that last asked. /proc shows little of a main thread that has left. */
    pid_t waiting;
} Audit;

/* The libraries that one dlclose unloaded, or at exit all that are left. */
typedef struct {
    Audit *audit;
    GPtrArray *stays;
    bool at_exit;
    Timestamp time;
    GHashTable *origins; /* see origin.h */
} Departure;

/* Each search gives NULL where there is none. */
Stay *audit_stay_at(const Audit *audit, uint64_t address);
Stay *stays_find_address(const GPtrArray *stays, uint64_t address);
Stay *stays_find_module(const GPtrArray *stays, const Module *module);
Charge stay_charge(const Stay *stay, Timestamp time);
/* For the plugin's latest load. */
Charge audit_charge(const Audit *audit, Module *plugin, Timestamp time);

/* Text that lives as long as the audit. */
const char *audit_keep(Audit *audit, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The function or variable at an address of the module's file, or else module+0xoffset. */
const char *audit_name(Audit *audit, const Module *module, uint64_t address);
bool audit_has_symbol(const Module *module, uint64_t address);
unsigned audit_word_size(const Audit *audit);

void audit_write(Audit *audit, const Observation *observation);
/* Makes the verdict incomplete. */
void audit_blind_spot(Audit *audit, const char *kind, uint64_t count, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

#endif
