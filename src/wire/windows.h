/* What the agent's probes on Windows' own functions are told, and what they report. */
#ifndef PLUGPROF_WIRE_WINDOWS_H
#define PLUGPROF_WIRE_WINDOWS_H

#include <stdint.h>

#include "arch/probe_stub.h"

/* A comment lists the function's arguments. */
typedef enum {
    WINDOWS_HEAP_ALLOCATE, /* heap, flags, size */
    WINDOWS_HEAP_FREE,     /* heap, flags, block */
    WINDOWS_HEAP_RESIZE,   /* heap, flags, block, size */
    WINDOWS_HEAP_SIZE,     /* heap, flags, block */
    WINDOWS_HEAP_CREATE,   /* flags, address, largest size, ... */
    WINDOWS_HEAP_DESTROY,  /* heap */

    WINDOWS_MEMORY_ALLOCATE,    /* process, &address, zero bits, &size, type, protection */
    WINDOWS_MEMORY_ALLOCATE_EX, /* process, &address, &size, type, protection, ... */
    WINDOWS_MEMORY_FREE,        /* process, &address, &size, type */

    WINDOWS_CRASH_UNHANDLED, /* the EXCEPTION_POINTERS */
    WINDOWS_CRASH_UNWIND,    /* frame, target, EXCEPTION_RECORD, ... */
    WINDOWS_CRASH_ABORT,
} WindowsAction;

/* The data of a PROBE_WINDOWS_HEAP, PROBE_WINDOWS_MEMORY or PROBE_WINDOWS_CRASH. */
typedef struct __attribute__((may_alias)) {
    uint64_t action;
    uint64_t module_start, module_size; /* of the function's DLL */
} WindowsProbe;

_Static_assert(sizeof(WindowsProbe) <= PROBE_DATA_WORDS * sizeof(uint64_t), "it must fit");

/* What a REQUEST_WINDOWS_CRASH tells. */
typedef enum {
    WINDOWS_UNHANDLED,
    WINDOWS_RESUMED,   /* after that: the program's last filter has handled it */
    WINDOWS_SWALLOWED, /* the system has caught it, and the process goes on */
    WINDOWS_ABORTED,
} WindowsCrash;

/* It comes with these in the spans of the channel's hints. */
typedef struct {
    uint64_t pc;
    uint64_t values[16]; /* by DWARF number */
    uint64_t sp, fp;     /* if they are all that is known; else 0 */
} WindowsRegisters;

#endif
