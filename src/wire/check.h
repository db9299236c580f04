/* What the checking agent tells the recorder. A note's comment names its member of NotePayload,
 * and a request's lists its values. */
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
    RESOURCE_KIND_COUNT
} ResourceKind;

/* Like a block, a resource is announced after it was acquired and before it is released. */
typedef enum {
    NOTE_ACQUIRED = NOTE_FIRST_OF_CHECK, /* resource */
    NOTE_RELEASED,                       /* resource: only its kind and id */
    NOTE_REDIRECTED,                     /* descriptor: an open one, and its new inode */
    NOTE_MAPPED,                         /* mapping; `record` gets this and the next two as well */
    NOTE_MAPPED_FIXED,                   /* mapping: it changes a part of what was reserved */
    NOTE_UNMAPPED,                       /* mapping */
    NOTE_DETACHED,                       /* range: the start of a mapping that is removed whole */
    NOTE_THREAD_BEGAN,                   /* thread */
    NOTE_THREAD_ENDED,                   /* thread: without its stack */
    NOTE_THREAD_DESTRUCTOR, /* library: it cannot unload until the destructor has run */
    NOTE_STATIC_BUILT,      /* variable */
    NOTE_STATIC_DYING,      /* variable: its destructor is about to run */
    NOTE_STATIC_DEAD,       /* variable: its destructor has returned */
    NOTE_MUTEX_DESTROYED,   /* mutex */
    NOTE_MUTEX_USED,        /* mutex */
    NOTE_STILL_LOADED,      /* library: dlclose did not unload it */
    NOTE_STRAY_HANDLER,     /* resource: a signal whose handler lies in no library */
    NOTE_OPENING,           /* handle: the text is the name that dlopen is given */
    NOTE_CLOSING,           /* handle */
    NOTE_FORKING,           /* fork */
} CheckNote;

typedef enum {
    MUTEX_DESTROYED,
    MUTEX_FREED,
    MUTEX_STATIC, /* it is sound, unless the static around it has been destroyed */
} MutexState;

typedef enum {
    REQUEST_CLOSING = REQUEST_FIRST_OF_CHECK, /* an address in the library that dlclose was given */
    /* An address in a library under its _init, how many of its jumps have been redirected -> the
     * address of the next, or 0. */
    REQUEST_TAIL_CALL,
    REQUEST_EXIT_CALLED, /* no exit handler has run yet */
    REQUEST_PLAN_SCAN,   /* whether the process is exiting -> 0 for no scan, or a ticket */
    REQUEST_SCAN, /* the ticket, a forked copy's pid or 0, the live stack's end, the quarantine */
} CheckRequest;

/* A ticket with this bit asks for a forked copy. */
enum { TICKET_FORK = 1 };

/* The quarantine is an array of this many pointers to freed blocks that glibc has not got back yet.
 * Its address is 0 where the allocator is not glibc's. */
enum { QUARANTINE_SMALL = 16384, QUARANTINE_LARGE = 128 };
enum { QUARANTINE_SLOTS = QUARANTINE_SMALL + QUARANTINE_LARGE };

#endif
