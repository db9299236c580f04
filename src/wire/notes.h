/* What the agent's notes carry. Each kind of note names the member of NotePayload that it fills.
 * Every field is a WireU64, so the layout is the same for 32 and 64 bit. A host can overwrite a
 * note, so the recorder checks each field before it uses one as an index. */
#ifndef PLUGPROF_WIRE_NOTES_H
#define PLUGPROF_WIRE_NOTES_H

#include <stdint.h>

/* i386 would align a plain uint64_t to 4 bytes. */
typedef uint64_t WireU64 __attribute__((aligned(8)));

typedef struct {
    WireU64 start, size;
} RangeNote;

typedef enum {
    MAPPING_ANONYMOUS = 1 << 0,
    MAPPING_SHARED = 1 << 1,
    MAPPING_EXECUTABLE = 1 << 2,
    MAPPING_MOVED = 1 << 3,      /* by mremap, which sends an unmapping and then a mapping */
    MAPPING_FOR_POOL = 1 << 4,   /* a probed allocator made it */
    MAPPING_FOR_MALLOC = 1 << 5, /* the same, for one of POOL_KIND_MALLOC */
    MAPPING_EARLY = 1 << 6,      /* the host's malloc made it before the agent had started */
    MAPPING_FOR_HEAP = 1 << 7,   /* a Windows heap made it; or unmaps it, with the blocks in it */
} MappingFlag;

/* Begins like a RangeNote, and can be read as one. */
typedef struct {
    WireU64 start, size, flags;
} MappingNote;

/* ResourceKind, in wire/check.h, says what `id`, `pointer` and `extra` are for each kind. */
typedef struct {
    WireU64 kind, id, pointer, extra;
} ResourceNote;

typedef struct {
    WireU64 number, inode;
} DescriptorNote;

typedef struct {
    WireU64 serial, pthread;
    WireU64 stack_lowest, first_frame, stack_end;
    WireU64 thread_pointer;
} ThreadNote;

typedef struct {
    WireU64 id, pthread;
    WireU64 block; /* its TEB */
    WireU64 stack_lowest, stack_end;
    WireU64 signal_stack_end;
} WindowsThreadNote;

typedef struct {
    WireU64 inside; /* an address in the library */
    WireU64 is_permanent;
} LibraryNote;

typedef struct {
    WireU64 flags;  /* of a dlopen */
    WireU64 inside; /* an address in the library that dlclose is given */
    WireU64 open;   /* how many handles to it are open before that; 0 if that is not known */
} HandleNote;

typedef struct {
    WireU64 serial; /* the child gives it in REQUEST_FORKED */
} ForkNote;

typedef struct {
    WireU64 object; /* 0 for a plain function */
    WireU64 destructor;
} StaticNote;

typedef struct {
    WireU64 address;
    WireU64 state; /* a MutexState */
} MutexNote;

/* See wire/misuse.h. */
typedef struct {
    WireU64 kind, block, address, flags;
    WireU64 families; /* the block's, times CALL_FAMILY_COUNT, plus the call's */
    WireU64 size;     /* of the block */
} MisuseNote;

typedef struct {
    WireU64 time; /* CLOCK_MONOTONIC */
} RegionNote;

typedef struct {
    WireU64 pool, block, size;
} PoolNote;

typedef struct {
    WireU64 number;   /* of the function that was called, from its UnsafeProbe */
    WireU64 function; /* the real-time one */
    WireU64 serial;   /* tells the thread's calls of real-time functions apart */
} UnsafeCallNote;

/* Windows code calls the Unix side. Like calls that follow it directly are not told of. */
typedef struct {
    WireU64 time; /* CLOCK_MONOTONIC */
    WireU64 sp;   /* the caller's */
} UnixCallNote;

/* See wire/references.h. */
typedef struct {
    WireU64 scheme, object;
    WireU64 count;          /* before the call, or REFERENCE_COUNT_UNKNOWN */
    WireU64 function, type; /* where counts were compared: in what, and the object's type */
} ReferenceNote;

/* See wire/state.h. */
typedef struct {
    WireU64 sort, item, before, after;
    WireU64 cause, place;
} StateNote;

typedef struct {
    WireU64 number; /* of the descriptor */
    WireU64 is_close;
} FailureNote;

/* The largest member comes first, so that an empty initializer clears all of it. */
typedef union {
    ThreadNote thread;
    WindowsThreadNote windows_thread;
    ResourceNote resource;
    RangeNote range;
    MappingNote mapping;
    DescriptorNote descriptor;
    LibraryNote library;
    HandleNote handle;
    ForkNote fork;
    StaticNote variable;
    MutexNote mutex;
    MisuseNote misuse;
    ReferenceNote reference;
    RegionNote region;
    PoolNote pool;
    UnsafeCallNote unsafe_call;
    UnixCallNote unix_call;
    StateNote state;
    FailureNote failure;
} NotePayload;

#endif
