/* The records that a recording is made of. docs/file-format.md describes their encoding.
 *
 * Strings, modules, frames, stacks, processes and threads are numbered from 1 in the order of their
 * records, and are defined before they are used. 0 means none. Times are nanoseconds since the run
 * began. Text is any bytes but NUL, and never NULL when read. */
#ifndef PLUGPROF_RECORDING_RECORD_H
#define PLUGPROF_RECORDING_RECORD_H

#include <stdint.h>

enum {
    RECORDING_VERSION = 1,
    RECORDING_MAX_TEXT = 65535,    /* bytes; the writer shortens longer text and ends it in "..." */
    RECORDING_MAX_CHUNK = 4 << 20, /* bytes of one chunk, unpacked */
    RECORDING_MAX_DEPTH = 1024,    /* frames of one stack, markers included */
};

/* The values are part of the format. */
typedef enum {
    RECORD_RUN = 1,
    RECORD_STRING,
    RECORD_MODULE,
    RECORD_FRAME,
    RECORD_SOURCE,
    RECORD_STACK,
    RECORD_PROCESS,
    RECORD_THREAD,
    RECORD_THREAD_NAME,
    RECORD_LOAD,
    RECORD_UNLOAD,
    RECORD_SLICE,
    RECORD_CPU,
    RECORD_HEAP,
    RECORD_REGION,
    RECORD_EXIT,
    RECORD_LAST_STACK,
    RECORD_BLIND_SPOT,
    RECORD_END,
    RECORD_FINDING,
    RECORD_MEMORY,
    RECORD_ALLOCATOR,
    RECORD_CALLS,
    RECORD_CALL_BUCKET,
    RECORD_SLOW_CALL,
    RECORD_SLOW_STACK,
    RECORD_FINDING_STACK,
    RECORD_HUNG_THREAD,
    RECORD_ROLE,
    RECORD_TYPE_COUNT
} RecordType;

/* What was asked for, in a run record; what is affected, in a blind spot. */
typedef enum {
    FEATURE_CPU = 1 << 0,
    FEATURE_HEAP = 1 << 1,
    FEATURE_WALL = 1 << 2,
    FEATURE_CHECK = 1 << 3,
    FEATURE_MAPPINGS = 1 << 4,
    FEATURE_CALLS = 1 << 5,
} Feature;

/* The first record of a file. */
typedef struct {
    const char *command;
    uint64_t started; /* the Unix time of time 0, in nanoseconds */
    uint64_t begin;   /* when this file takes up the run: 0 unless files rotate */
    uint32_t features;
    uint32_t frequency;   /* samples a second */
    const char *sampler;  /* "perf", "timer", "ptrace" or "" */
    uint64_t heap_sample; /* mean bytes between recorded allocations; 0 if all are recorded */
    const char *plugins;  /* the --plugin globs that it was recorded with, a line each */
    /* The least time between two looks at a thread, or 0. One look can count as several samples. */
    uint64_t resolution;
} RunRecord;

typedef struct {
    const char *text;
} StringRecord;

typedef enum {
    MODULE_HOST,       /* the program, and what was loaded with it at start */
    MODULE_PLUGIN,     /* named in a dlopen, or matched by --plugin */
    MODULE_DEPENDENCY, /* came in with the plugin `owner` */
    MODULE_GENERATED,  /* generated code; `owner` is the plugin that made it, if one did */
} ModuleRole;

/* One version of one file, however often and wherever it is loaded. */
typedef struct {
    const char *path;
    const char *build_id; /* in hex */
    uint32_t role;
    uint32_t owner;
    uint32_t word_size;
    uint64_t end; /* the end of its highest segment */
} ModuleRecord;

/* A place in a module, by the file's own virtual address; within the call, for a caller. Markers
 * such as [truncated] have no module, and are named by a source record like any other frame. */
typedef struct {
    uint32_t module;
    uint64_t address;
    uint64_t within; /* its distance from its function's start, by the unwind tables; or 0 */
} FrameRecord;

/* Names a frame, at any later point of the file. A frame's source records are adjacent: inlined
 * functions first, innermost first. The three names are strings; `symbol` is the mangled one. */
typedef struct {
    uint32_t frame;
    uint32_t function, symbol, file;
    uint32_t line;
} SourceRecord;

/* `frame`, called from the stack `parent`. */
typedef struct {
    uint32_t parent;
    uint32_t frame;
} StackRecord;

/* One program in one process: an exec ends it and begins another. */
typedef struct {
    uint32_t pid, parent_pid;
    const char *command;
    uint64_t time;
    uint32_t is_host; /* the pid that was started or attached to */
} ProcessRecord;

typedef struct {
    uint32_t process;
    uint32_t tid;
    const char *name;
} ThreadRecord;

typedef struct {
    uint32_t thread;
    const char *name;
} ThreadNameRecord;

/* A load or an unload. */
typedef struct {
    uint32_t process, module;
    uint64_t time;
    uint64_t bias;
} LoadRecord;

/* A stretch of the timeline. The CPU records that follow fall within it. */
typedef struct {
    uint64_t start, end;
    uint64_t heap_live; /* bytes at its end */
    uint64_t heap_high; /* the most within it */
} SliceRecord;

/* [unsampled] time has `cpu` and no samples. Wall time is cpu + wait. */
typedef struct {
    uint32_t thread, stack;
    uint64_t samples;
    uint64_t cpu, wait;
} CpuRecord;

/* Amounts to add to those of earlier records with this thread and stack. They cover the time up to
 * the end of the latest slice, and need not be written after every slice. */
typedef struct {
    uint32_t thread, stack;
    uint32_t plugin; /* the module that it is charged to: the stack's innermost plugin */
#define HEAP_METRIC(id, name, type, ...) type name;
#include "recording/heap_metrics.def"
    int64_t plugin_peak_space; /* live when `plugin`, or the host for 0, had its own peak */
} HeapRecord;

/* A region that has ended. Stacks within one have the marker [region NAME] at their root. */
typedef struct {
    uint32_t thread;
    const char *name;
    uint64_t start, end;
} RegionRecord;

typedef enum {
    ENDING_UNKNOWN,   /* it ended, and its status went to another process */
    ENDING_EXITED,    /* `code` is the status */
    ENDING_SIGNALLED, /* `code` is the signal */
    ENDING_EXEC,
    ENDING_RUNNING, /* the recording ended first */
} Ending;

typedef struct {
    uint32_t process;
    uint64_t time;
    uint32_t ending, code;
    uint32_t thread, stack; /* where the fatal signal struck, if that is known */
    uint32_t has_address;
    uint64_t address; /* that a memory fault touched */
    const char *dump; /* the core file that was written */
    /* If `address` lay in a library that had been unloaded: its module, when, and the symbol. */
    uint32_t unloaded;
    uint64_t unloaded_time;
    const char *unloaded_symbol;
    uint32_t skipped_exit; /* it was checked, and called none of libc's functions that exit */
} ExitRecord;

/* Where a thread was when its process crashed. */
typedef struct {
    uint32_t thread, stack;
} LastStackRecord;

/* Where a thread was when --timeout ended the run. Those of one process are adjacent. */
typedef struct {
    uint32_t thread;
    uint32_t stack; /* 0 if it could not be read */
    uint64_t timeout;
    const char *doing; /* "is running", "waits to join thread 7 (worker)" */
    uint32_t awaited;  /* the thread that it waits for, if that is known */
    uint32_t deadlock; /* the number, from 1, of the cycle of waits that it is part of; or 0 */
} HungThreadRecord;

/* Something that was not seen. Records with the same kind and message add up. */
typedef struct {
    const char *kind;    /* a stable word for scripts, such as "lost_samples" */
    const char *message; /* cause and remedy, without the count */
    uint64_t count;      /* 0 where there is nothing to count */
    uint32_t features;
} BlindSpotRecord;

/* The last record. A file without it is incomplete. */
typedef struct {
    uint64_t time;
} EndRecord;

typedef enum {
#define FINDING_KIND(id, number, ...) FINDING_##id = (number),
#include "recording/finding_kinds.def"
    FINDING_KIND_LIMIT = 128 /* above every kind, so that each has a bit in a FindingKindSet */
} FindingKind;

typedef enum {
    FINDING_AT_EXIT = 1 << 0,   /* the plugin was still loaded */
    FINDING_ON_BEHALF = 1 << 1, /* a library that stays made it, called by the plugin */
    FINDING_DANGLES = 1 << 2,   /* it points into what was unloaded */
    /* A mapping that may still be in use, a descriptor that libc may keep, or symbols whose two
     * copies may be alike. */
    FINDING_UNSURE = 1 << 3,
    FINDING_GROWN = 1 << 4,      /* a held block in the place of smaller ones from earlier loads */
    FINDING_UNSELECTED = 1 << 5, /* --plugin leaves it out, so a verdict only counts it */
    FINDING_WINDOWS = 1 << 8,    /* the plugin is a DLL */
} FindingFlag;

/* Why a finding is not its plugin's fault. */
typedef enum {
    EXEMPTION_NONE,
#define EXEMPTION(id, number, ...) EXEMPTION_##id = (number),
#include "recording/exemptions.def"
    EXEMPTION_COUNT
} FindingExemption;

/* Things of one kind and one origin that one load left behind. */
typedef struct {
    uint32_t process, plugin;
    uint32_t stack, other_stack;
    uint64_t time;
    uint32_t load; /* which load of the plugin in that process, from 1 */
    uint32_t kind;
    int64_t count, bytes;
    const char *subject, *detail;
    uint32_t flags;
    uint64_t address; /* in the process, or 0 */
    uint32_t exemption;
} FindingRecord;

/* One more stack of the latest finding. */
typedef struct {
    uint32_t stack;
    const char *label; /* what it did: "freed" */
} FindingStackRecord;

/* A sample of a process's resident memory, in bytes. */
typedef struct {
    uint32_t process;
    uint64_t time;
    uint64_t resident;
    uint64_t growth; /* of its private anonymous part, since the first sample */
    /* How much of the growth the known blocks, and then the known mappings, can account for. */
    uint64_t in_blocks, in_mappings;
    uint32_t is_explained; /* 0 if not all allocations were recorded: the two above are unknown */
} MemoryRecord;

/* An allocator other than malloc whose blocks were seen. */
typedef struct {
    uint32_t module;
    const char *name;    /* as --allocators takes it */
    const char *title;   /* for people */
    const char *setting; /* the NAME=VALUE that made it use malloc; "" if it was probed */
} AllocatorRecord;

/* Calls of one timed function within a span of time. A function is named by the frame of its entry,
 * and a region by its marker. Amounts add up, but for `max`. */
typedef struct {
    uint32_t frame;
    uint64_t start, end;
    uint64_t count;      /* entries */
    int64_t unfinished;  /* entries less returns: negative if calls from earlier spans returned */
    uint64_t total, max; /* of the calls that returned */
    /* Some calls are examined for denormal numbers: how many had none, and how many had some. Each
     * time is that count times their geometric mean. */
    uint64_t normal, normal_time, denormal, denormal_time;
} CallsRecord;

/* What a function is, such as "LV2 run". It names its code where no symbol does. The latest record
 * for a frame holds. */
typedef struct {
    uint32_t frame; /* of its entry */
    uint64_t size;
    const char *text;
} RoleRecord;

/* So many more calls took about `duration`: within 1.6 %. */
typedef struct {
    uint32_t frame;
    uint64_t duration, count;
} CallBucketRecord;

/* What was measured within a slow call. */
typedef enum {
    SLOW_KNOWS_SAMPLES = 1 << 0,
    SLOW_KNOWS_SWITCHES = 1 << 1, /* `blocked` and `preempted` */
    SLOW_KNOWS_FAULTS = 1 << 2,
    SLOW_KNOWS_ALLOCATIONS = 1 << 3,
} SlowCallKnowledge;

enum { SLOW_CALLS_KEPT = 32 };

/* A call that was among the SLOW_CALLS_KEPT slowest of its function when it was written: by its
 * duration, or by that less `preempted`. */
typedef struct {
    uint32_t frame, thread;
    uint64_t start, duration;
    uint64_t blocked, preempted;
    uint64_t faults;
    uint64_t alloc_objects, alloc_space;
    uint32_t known; /* SlowCallKnowledge */
} SlowCallRecord;

/* Where the latest slow call was sampled, or was blocked for `wait`. */
typedef struct {
    uint32_t stack;
    uint64_t samples, cpu, wait;
} SlowStackRecord;

typedef struct {
    RecordType type;
    union {
        RunRecord run;
        StringRecord string;
        ModuleRecord module;
        FrameRecord frame;
        SourceRecord source;
        StackRecord stack;
        ProcessRecord process;
        ThreadRecord thread;
        ThreadNameRecord thread_name;
        LoadRecord load; /* RECORD_UNLOAD too */
        SliceRecord slice;
        CpuRecord cpu;
        HeapRecord heap;
        RegionRecord region;
        ExitRecord exit;
        LastStackRecord last_stack;
        HungThreadRecord hung_thread;
        BlindSpotRecord blind_spot;
        EndRecord end;
        FindingRecord finding;
        MemoryRecord memory;
        AllocatorRecord allocator;
        CallsRecord calls;
        RoleRecord role;
        CallBucketRecord call_bucket;
        SlowCallRecord slow_call;
        SlowStackRecord slow_stack;
        FindingStackRecord finding_stack;
    };
} Record;

#endif
