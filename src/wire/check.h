/* What the checking agent tells the recorder. Each comment lists a message's values. */
#ifndef PLUGPROF_WIRE_CHECK_H
#define PLUGPROF_WIRE_CHECK_H

#include "wire/session.h"

typedef enum {
    RESOURCE_DESCRIPTOR, /* its number; the fact is its inode, the text "stream" for a FILE or DIR
                          */
    RESOURCE_JOINABLE,   /* a pthread_t, until it is joined or detached; the fact is its serial */
    RESOURCE_THREAD,     /* a serial number; it points to its start routine */
    RESOURCE_KEY,        /* the key; it points to its destructor */
    RESOURCE_TIMER,      /* the timer_t; it points to its notification function */
    RESOURCE_SIGNAL,     /* the signal; it points to its handler */
    RESOURCE_ON_EXIT, /* a serial number; it points to its handler, and the fact is its argument */
    RESOURCE_PUTENV,  /* the string, to which it points; the fact is &environ, the text its name */
    RESOURCE_STREAM_BUFFER, /* a FILE; it points to its buffer, and the fact is where it does so */
    RESOURCE_SIGNAL_STACK,  /* a pthread_t; it points to that thread's alternate stack */
    RESOURCE_COOKIE_STREAM, /* a FILE; it points to one of its functions, the fact to its cookie */
    RESOURCE_KIND_COUNT
} ResourceKind;

/* Like a block, a resource is announced after it was acquired and before it is released. */
typedef enum {
    NOTE_ACQUIRED = NOTE_FIRST_OF_CHECK, /* ResourceKind, id, what it points to, a fact */
    NOTE_RELEASED,                       /* ResourceKind, id */
    NOTE_REDIRECTED,                     /* an open descriptor, its new inode */
    NOTE_MAPPED,                         /* start, size */
    NOTE_UNMAPPED,                       /* start, size */
    NOTE_DETACHED,                       /* the start of a mapping that goes as a whole */
    NOTE_THREAD_BEGAN, /* serial, the lowest address of its stack, its first frame, pthread_t */
    NOTE_THREAD_ENDED, /* serial, pthread_t */
    NOTE_THREAD_DESTRUCTOR, /* an address in the library that must stay for it */
    NOTE_STATIC_BUILT,      /* the object, or 0 for a plain function; its destructor */
    NOTE_STATIC_DYING,      /* the same */
    NOTE_STATIC_DEAD,       /* the same */
    NOTE_MUTEX_DESTROYED,   /* the mutex */
    NOTE_MUTEX_USED,        /* the mutex, a MutexState */
    NOTE_STILL_LOADED, /* an address in a library that outlived dlclose, whether it can never unload
                        */
} CheckNote;

typedef enum {
    MUTEX_DESTROYED,
    MUTEX_FREED,
    MUTEX_STATIC, /* it is sound, unless the static around it has been destroyed */
} MutexState;

typedef enum {
    REQUEST_CLOSING = REQUEST_FIRST_OF_CHECK, /* an address in the library that dlclose was given */
    REQUEST_PLAN_SCAN, /* whether the process is exiting -> 0 for no scan, or a ticket */
    REQUEST_SCAN, /* the ticket, a forked copy's pid or 0, the live stack's end, the quarantine */
} CheckRequest;

/* A ticket with this bit asks for a forked copy. */
enum { TICKET_FORK = 1 };

/* The quarantine is an array of this many pointers to freed blocks that glibc has not got back yet.
 * Its address is 0 where the allocator is not glibc's. */
enum { QUARANTINE_SMALL = 16384, QUARANTINE_LARGE = 128 };
enum { QUARANTINE_SLOTS = QUARANTINE_SMALL + QUARANTINE_LARGE };

#endif
