/* The values in the checking agent's notes and requests. */
#ifndef PLUGPROF_WIRE_CHECK_H
#define PLUGPROF_WIRE_CHECK_H

#include "wire/session.h"

/* Each comment says what the `id` of a ResourceNote is, then its other fields. */
typedef enum {
    RESOURCE_DESCRIPTOR, /* its number; `extra` is its inode, the text "stream" for a FILE or DIR
                          */
    RESOURCE_JOINABLE,   /* a pthread_t, until it is joined or detached; `extra` is its serial */
    RESOURCE_THREAD,     /* a serial number; it points to its start routine */
    RESOURCE_KEY,        /* the key; it points to its destructor */
    RESOURCE_TIMER,      /* the timer_t; it points to its notification function */
    RESOURCE_SIGNAL,     /* the signal; it points to its handler */
    RESOURCE_ON_EXIT, /* a serial number; it points to its handler, and `extra` is its argument */
    RESOURCE_PUTENV,  /* the string, to which it points; `extra` is &environ, the text its name */
    RESOURCE_STREAM_BUFFER, /* a FILE; it points to its buffer, and `extra` is where it does so */
    RESOURCE_SIGNAL_STACK,  /* a pthread_t; it points to that thread's alternate stack */
    RESOURCE_COOKIE_STREAM, /* a FILE; it points to one of its functions, `extra` to its cookie */

    /* Those of Windows. The low 16 bits of `extra` are the row of their WatchProbe. So they are for
     * a RESOURCE_THREAD there, whose high half is its first handle. */
    RESOURCE_KERNEL_HANDLE,
    RESOURCE_TLS_SLOT,
    RESOURCE_FLS_SLOT, /* it points to its callback */
    RESOURCE_CRITICAL_SECTION,
    RESOURCE_PRIVATE_HEAP,
    RESOURCE_FILE_VIEW,
    RESOURCE_VECTORED_HANDLER, /* it points to its function */
    RESOURCE_KIND_COUNT
} ResourceKind;

typedef enum {
    MUTEX_DESTROYED,
    MUTEX_FREED,
    MUTEX_STATIC, /* it is sound, unless the static around it has been destroyed */
} MutexState;

/* A ticket with this bit asks for a forked copy. */
enum { TICKET_FORK = 1 };

/* The quarantine is an array of this many pointers to freed blocks that glibc has not got back yet.
 * Its address is 0 where the allocator is not glibc's. */
enum { QUARANTINE_SMALL = 16384, QUARANTINE_LARGE = 128 };
enum { QUARANTINE_SLOTS = QUARANTINE_SMALL + QUARANTINE_LARGE };

/* In place of that address: the allocator is another one, whose blocks the agent clears. */
enum { QUARANTINE_FOREIGN = 1 };

#endif
