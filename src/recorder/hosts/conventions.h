/* Who is to free or clear what, by common usage or in a particular host: what the name of a
 * function says of its job, and what a host is known to leave behind. */
#ifndef PLUGPROF_RECORDER_HOSTS_CONVENTIONS_H
#define PLUGPROF_RECORDER_HOSTS_CONVENTIONS_H

#include "symbols/image.h"

typedef enum {
    CONVENTION_INITIALISER,        /* a plugin's function that starts it */
    CONVENTION_CALLS_INITIALISER,  /* a host's function that calls those, whatever their names */
    CONVENTION_REGISTERS,          /* it keeps what it makes */
    CONVENTION_CREATES,            /* its caller owns what it makes, unless it also registers */
    CONVENTION_BYPASSES_COLLECTOR, /* no garbage collector frees what it makes */
    CONVENTION_KEEPS_OPAQUE_DATA,  /* it stores a pointer to data, only to pass it to callbacks */
    CONVENTION_COUNT,
} Convention;

/* `function` may be mangled. False for NULL. */
bool follows_convention(const char *function, Convention convention);

typedef enum {
    /* At exit it drops its garbage-collected heap, and frees nothing that the objects own. */
    HABIT_ABANDONS_OBJECTS,
    /* Its objects begin with a 32-bit count of references, and have their type in the second word.
     * It never frees one whose count is IMMORTAL_COUNT or more. */
    HABIT_IMMORTAL_OBJECTS,
    HABIT_UNLOADS_AT_SHUTDOWN, /* it unloads plugins only then, or to load them again */
    HABIT_REFILLS_STATICS,     /* it sets its pointers to plugins anew before it uses them */
} Habit;

#define IMMORTAL_COUNT (UINT32_C(1) << 31)

/* False for NULL. Answers are remembered, so `image` must live to the end of the run. */
bool has_habit(Image *image, Habit habit);

#endif
