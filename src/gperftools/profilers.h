/* gperftools' two profilers, for each process that uses them. */
#ifndef PLUGPROF_GPERFTOOLS_PROFILERS_H
#define PLUGPROF_GPERFTOOLS_PROFILERS_H

#include "profile/load.h"
#include "recorder/session/recorder.h"
#include "report/gperftools/legacy.h"

typedef struct {
    char *name, *path; /* as given, and in full; NULL while it is off */
    guint first;
    gint64 started; /* Unix time */
    bool narrows;
    char *toggled_name; /* for CONTROL_CPU_TOGGLE */
    uint64_t toggled_flags;
    unsigned toggles;
} CpuProfiler;

typedef struct {
    char *name, *prefix; /* as given, and in full; NULL while it is off */
    GArray *before;
    unsigned dumps;
    LegacyHeap at_last_dump;
    int64_t high_water;
    Timestamp last_dump;
    int64_t until_due;       /* no dump can be due before this many more bytes are allocated */
    int64_t frees_until_due; /* the same for bytes that are freed */
} HeapProfiler;

typedef struct {
    Process *process;
    unsigned word_size;
    CpuProfiler cpu;
    HeapProfiler heap;
} Client;

typedef struct {
    Recorder *recorder;
    Control *control;
    GHashTable *clients; /* by Process */
    Profile *profile;
    ProfileLoader *loader;
} Gperftools;

/* Reads what the recording's file holds by now; catching up first brings the file up to date. */
void profilers_read_on(Gperftools *service);
void profilers_catch_up(Gperftools *service);
LegacySource profilers_source(const Gperftools *service, const Client *client);

/* `name` as the client's process would open it. */
char *client_full_path(const Client *client, const char *name);

/* Writing and dumping use what has been read so far. `flags` are START_ flags. */
bool cpu_profiler_start(Gperftools *service, Client *client, const char *name, uint64_t flags,
                        GError **error);
void cpu_profiler_stop(Gperftools *service, Client *client, GError **error);
void cpu_profiler_toggle(Gperftools *service, Client *client, GError **error);
bool cpu_profiler_write(Gperftools *service, Client *client, GError **error);
void cpu_profiler_clear(CpuProfiler *cpu);

void heap_profiler_start(Gperftools *service, Client *client, const ControlMessage *call,
                         GError **error);
/* Returns the line that gperftools would print. With no `reason`, that is the process's exit. */
char *heap_profiler_dump(Gperftools *service, Client *client, const char *reason, GError **error);
/* As the HEAP_PROFILE_..._INTERVAL variables say. Returns the line, or NULL. Without
 * `in_allocation`, only time and deallocation count. */
char *heap_profiler_dump_if_due(Gperftools *service, Client *client, bool in_allocation,
                                GError **error);
void heap_profiler_clear(HeapProfiler *heap);

#endif
