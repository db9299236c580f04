/* What the checking agent's probes on Windows' functions are told. */
#ifndef PLUGPROF_WIRE_WINDOWS_WATCH_H
#define PLUGPROF_WIRE_WINDOWS_WATCH_H

#include <stdint.h>

/* What a function does. A comment that says no more lists its arguments. */
typedef enum {
    /* For PROBE_WINDOWS_RESOURCE. */
    WATCH_RETURNS,          /* the resource, or else 0 or -1 */
    WATCH_RETURNS_INDEX,    /* 32 bits, or else -1 */
    WATCH_STORES,           /* it through `argument`, and returns a status */
    WATCH_STORES_IF_TRUE,   /* the same, but it returns a BOOL */
    WATCH_STORES_EACH,      /* one through `argument` and one through the next; a BOOL */
    WATCH_STORES_PAIR,      /* two in a row through `argument`; a BOOL */
    WATCH_INITIALISES,      /* `argument` */
    WATCH_RELEASES,         /* `argument` */
    WATCH_MAY_CLOSE_SOURCE, /* process, handle, process, &handle, access, attributes, options */
    WATCH_STARTS_THREAD,    /* process, five more, routine, parameter, &handle, &ids */
    WATCH_ENDS_OWN_THREAD,
    WATCH_ENDS_THREAD, /* handle */

    /* For PROBE_WINDOWS_LOCK. The first argument is a critical section. */
    WATCH_ENTERS,
    WATCH_DELETES,

    /* For PROBE_WINDOWS_UNLOAD. */
    WATCH_LOADS,        /* path, flags, name, &module */
    WATCH_FINDS_MODULE, /* flags, name, &module */
    WATCH_WILL_UNLOAD,  /* it calls the next */
    WATCH_UNLOADS,      /* module */
    WATCH_WILL_EXIT,    /* it calls the next */
    WATCH_ENDS_PROCESS, /* handle */
} WatchAction;

/* The data of those probes. */
typedef struct __attribute__((may_alias)) {
    uint8_t action;
    uint8_t resource; /* a ResourceKind */
    uint8_t argument; /* from 0 */
    uint8_t callback; /* 1 + the argument that has a function for the resource to call; or 0 */
    uint8_t process;  /* 1 + the argument that says which process gets the resource; or 0 */
    uint16_t row;     /* the recorder's number for the function */
} WatchProbe;

_Static_assert(sizeof(WatchProbe) == sizeof(uint64_t), "it is one word of a probe's data");

/* The flags of a NOTE_OPENED: LoadLibrary; GetModuleHandleEx; the same, to pin the DLL. */
typedef enum { OPENED_BY_LOADING, OPENED_BY_FINDING, OPENED_FOR_GOOD } OpeningKind;

/* The id of a Windows thread's RESOURCE_THREAD is this plus its thread id. */
#define WINDOWS_THREAD_SERIAL (UINT64_C(1) << 32)

/* Where a TEB has that id, in words; and its size in bytes. */
enum { THREAD_BLOCK_ID_WORD = 9, THREAD_BLOCK_SIZE = 0x2000 };

#endif
