/* One or more recordings in memory. Not thread-safe.
 *
 * Modules, frames, stacks, processes, threads and slices are numbered from 1 across all the
 * recordings, and element 0 of their arrays is an empty stand-in for "none". Records keep the
 * meaning that recording/record.h gives them, with their numbers translated. All text lives as long
 * as the profile, is never NULL, and may hold any bytes. */
#ifndef PLUGPROF_PROFILE_PROFILE_H
#define PLUGPROF_PROFILE_PROFILE_H

#include <glib.h>
#include <stdbool.h>

#include "recording/blind_spot.h"

typedef struct {
    const char *path;
    RunRecord record;
    uint64_t end; /* the latest time that it tells of */
    uint32_t first_process, first_frame;
    bool complete; /* read to its end record */
} ProfileRun;

typedef struct {
    const char *path, *name; /* the name is the path's last part */
    const char *build_id;
    uint32_t role, owner, word_size;
    uint64_t end;
    uint32_t run; /* an index into `runs` */
    uint32_t loads, unloads;
} ProfileModule;

/* Each name is "" where it is not known. Equal text has the same address. */
typedef struct {
    const char *function, *symbol, *file;
    uint32_t line;
} ProfileSource;

typedef struct {
    uint64_t address;
    uint64_t function_start; /* `address` where it is not known */
    uint32_t module;
    uint32_t first_source, source_count; /* innermost first */
} ProfileFrame;

typedef struct {
    SliceRecord record;
    uint32_t run;
} ProfileSlice;

typedef struct {
    CpuRecord record;
    uint32_t slice;
    /* 1 + an index into the profile's `slow_calls`, if this is part of one. It then has no slice,
     * repeats time of other records, and counts only as slow_time. */
    uint32_t slow_call;
} ProfileCpu;

typedef struct {
    SlowCallRecord record;
    uint32_t first_stack, stack_count; /* in the profile's `slow_stacks` */
} ProfileSlowCall;

typedef struct {
    FindingRecord record;
    uint32_t first_stack, stack_count; /* in the profile's `more_stacks` */
} ProfileFinding;

typedef struct {
    GArray *runs; /* ProfileRun */

    GArray *modules;   /* ProfileModule, by number */
    GArray *frames;    /* ProfileFrame, by number */
    GArray *sources;   /* ProfileSource */
    GArray *stacks;    /* StackRecord, by number; a parent's number is lower than its child's */
    GArray *processes; /* ProcessRecord, by number */
    GArray *threads;   /* ThreadRecord, by number, with its latest name */
    GArray *slices;    /* ProfileSlice, by number */

    GArray *cpu;          /* ProfileCpu */
    GArray *heap;         /* HeapRecord, summed for each thread and stack */
    GArray *loads;        /* LoadRecord */
    GArray *unloads;      /* LoadRecord */
    GArray *regions;      /* RegionRecord */
    GArray *exits;        /* ExitRecord */
    GArray *last_stacks;  /* LastStackRecord */
    GArray *hung_threads; /* HungThreadRecord; none unless --timeout ended the run */
    GArray *blind_spots;  /* BlindSpotRecord, summed; a cut or damaged file adds one */
    GArray *findings;     /* ProfileFinding */
    GArray *more_stacks;  /* FindingStackRecord */
    GArray *memory;       /* MemoryRecord */
    GArray *allocators;   /* AllocatorRecord */
    GArray *calls;        /* CallsRecord */
    GArray *call_buckets; /* CallBucketRecord, summed for each frame and duration */
    GArray *slow_calls;   /* ProfileSlowCall */
    GArray *slow_stacks;  /* SlowStackRecord */

    uint32_t first_after; /* in a comparison, the index of the later build's first run */

    uint32_t features;    /* of any run */
    uint64_t heap_sample; /* the coarsest of any run */

    GStringChunk *text;
    GHashTable *blind_spot_places;
} Profile;

/* A profile of nothing; profile/load.h fills it. */
Profile *profile_new(void);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* The profile's one copy of `text`. */
const char *profile_intern(Profile *profile, const char *text);
/* Copies the text. */
void profile_add_blind_spot(Profile *profile, const BlindSpotRecord *spot);
/* Adds a level of source to `frame`, outside those that it has just been given. A frame that was
 * named earlier loses those names. The text must be interned. */
void profile_name_frame(Profile *profile, uint32_t frame, const ProfileSource *source);
/* Forgets the timeline and the counts of allocations, and keeps what is live: for a live view. */
void profile_forget_history(Profile *profile);

/* Whether every recording was read to its end. */
bool profile_is_complete(const Profile *profile);
bool profile_has_blind_spot(const Profile *profile, Feature feature);
/* Whether a sample stands for the same time in every recording. */
bool profile_has_one_rate(const Profile *profile);
/* An index into `runs`. */
uint32_t profile_run_of_process(const Profile *profile, uint32_t process);
uint32_t profile_run_of_frame(const Profile *profile, uint32_t frame);
uint32_t profile_run_of_thread(const Profile *profile, uint32_t thread);
/* The length of all the recordings together. */
uint64_t profile_duration(const Profile *profile);

/* One function on a stack. `function` is valid during the callback alone, and never empty: one
 * without a name is module+0xoffset, by its start. The other text is the profile's, or "". */
typedef struct {
    const char *function, *symbol, *file;
    uint32_t line;
    uint32_t module; /* 0 for a marker such as [truncated] */
    uint64_t address;
    bool is_inlined; /* into the next one */
} ProfileCall;

typedef void ProfileCallFunc(const ProfileCall *call, void *data);

/* Calls `func` for each function of `stack`, or of one frame, leaf first. */
void profile_foreach_call(const Profile *profile, uint32_t stack, ProfileCallFunc *func,
                          void *data);
void profile_foreach_call_in_frame(const Profile *profile, uint32_t frame, ProfileCallFunc *func,
                                   void *data);

static inline const ProfileRun *profile_run(const Profile *profile, uint32_t index)
{
    return &g_array_index(profile->runs, ProfileRun, index);
}

static inline const ProfileModule *profile_module(const Profile *profile, uint32_t number)
{
    return &g_array_index(profile->modules, ProfileModule, number);
}

static inline const ProfileFrame *profile_frame(const Profile *profile, uint32_t number)
{
    return &g_array_index(profile->frames, ProfileFrame, number);
}

static inline const StackRecord *profile_stack(const Profile *profile, uint32_t number)
{
    return &g_array_index(profile->stacks, StackRecord, number);
}

static inline const ProcessRecord *profile_process(const Profile *profile, uint32_t number)
{
    return &g_array_index(profile->processes, ProcessRecord, number);
}

static inline const ThreadRecord *profile_thread(const Profile *profile, uint32_t number)
{
    return &g_array_index(profile->threads, ThreadRecord, number);
}

/* `number` is 1 + an index. */
static inline const SlowCallRecord *profile_slow_call(const Profile *profile, uint32_t number)
{
    return &g_array_index(profile->slow_calls, ProfileSlowCall, number - 1).record;
}

static inline uint32_t profile_slow_call_number(const Profile *profile, const ProfileSlowCall *call)
{
    return (uint32_t)(call - (const ProfileSlowCall *)profile->slow_calls->data) + 1;
}

static inline const ProfileSlice *profile_slice(const Profile *profile, uint32_t number)
{
    return &g_array_index(profile->slices, ProfileSlice, number);
}

#endif
