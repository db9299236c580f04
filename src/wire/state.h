/* The state of a process or thread that the checking agent compares, as a StateNote carries it. */
#ifndef PLUGPROF_WIRE_STATE_H
#define PLUGPROF_WIRE_STATE_H

#include <stdbool.h>
#include <stdint.h>

/* A comment says what the values are. Where one is a hash, a NOTE_STATE_TEXT has told of it. */
typedef enum {
    /* Of a thread. The item is its tid, or 0 for the sender. */
    STATE_FLOAT_MODE,    /* arch_read_float_mode() */
    STATE_THREAD_LOCALE, /* a locale_t; 0 for the global one. Its text is that of LC_NUMERIC */
    STATE_SIGNAL_MASK,   /* a bit for each signal */
    STATE_AFFINITY,      /* the hash of the mask's 64-bit words in hex, each before a space */
    STATE_PRIORITY,      /* state_priority() */
    /* Of the process. */
    STATE_LOCALE,        /* the item is a category; the hash of the locale's name */
    STATE_SIGNAL_ACTION, /* the item is a signal; its handler, with the ACTION_ bits */
    STATE_LIMIT,         /* the item is a resource; the hash of both limits, written like a mask */
    STATE_FOLDER,        /* a hash of device and inode. Its text is the path */
    STATE_UMASK,
    STATE_VARIABLE, /* the item is the hash of the name; the hash of NAME=VALUE, or 0 if unset */
    STATE_SORT_COUNT
} StateSort;

static inline bool state_is_of_thread(StateSort sort)
{
    return sort <= STATE_PRIORITY;
}

/* How a change came to be known. */
typedef enum {
    CAUSE_CALL,        /* a hook saw it made, and the note has the stack or else `place` */
    CAUSE_UNSEEN,      /* a comparison found it, and any code may have made it */
    CAUSE_CONSTRUCTOR, /* the same, while the constructor at `place` ran */
    CAUSE_LOADING,     /* the same, while the constructors of the library at `place` ran */
    CAUSE_UNLOADING,   /* the same, in the dlclose of the library at `place` */
} StateCause;

/* Without these flags a handler does not get what it relies on. */
#define ACTION_HAS_INFO (UINT64_C(1) << 62)
#define ACTION_ON_STACK (UINT64_C(1) << 61)

static inline uint64_t state_priority(unsigned policy, unsigned real_time_priority, int nice)
{
    return (uint64_t)policy << 16 | real_time_priority << 8 | (uint8_t)nice;
}

#endif
