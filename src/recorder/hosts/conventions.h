/* What the name of a function says of its job, by common usage or in a particular host. */
#ifndef PLUGPROF_RECORDER_HOSTS_CONVENTIONS_H
#define PLUGPROF_RECORDER_HOSTS_CONVENTIONS_H

#include <stdbool.h>

typedef enum {
    CONVENTION_INITIALISER,        /* a plugin's function that starts it */
    CONVENTION_CALLS_INITIALISER,  /* a host's function that calls those, whatever their names */
    CONVENTION_RUNS_ONCE,          /* by its runtime's rules, once for each plugin or class */
    CONVENTION_REGISTERS,          /* it keeps what it makes */
    CONVENTION_CREATES,            /* its caller owns what it makes, unless it also registers */
    CONVENTION_BYPASSES_COLLECTOR, /* no garbage collector frees what it makes */
    CONVENTION_KEEPS_OPAQUE_DATA,  /* it stores a pointer to data, only to pass it to callbacks */
    CONVENTION_REPLACEABLE,        /* a function or variable that is made to be interposed */
    CONVENTION_MAPS_MEMORY,        /* a replacement of malloc may stand in for it too */
    CONVENTION_FROM_HEADER,        /* a demangled name, of what the compiler repeats in each user */
    CONVENTION_OF_STANDARD_LIBRARY, /* a symbol that the C++ library's headers define */
    CONVENTION_SYSTEM_VERSION,  /* a symbol version under which several libraries have one function
                                 */
    CONVENTION_LOADS_EXTENSION, /* an extension's function that its runtime calls at the load */
    CONVENTION_CALLS_FOR_SCRIPTS, /* it calls whichever function a script names */
    CONVENTION_SETS_UP_PROCESS,   /* it, or the plugin that it calls, is to set limits and such */
    CONVENTION_KEEPS_SETTING,     /* a runtime's function whose blocks hold a setting to the end */
    /* Of Windows. What it allocates, the system keeps for itself. */
    CONVENTION_KEEPS_FOR_SYSTEM,
    CONVENTION_POINTS_BACK, /* its block points to the caller's, and does not keep that in use */
    CONVENTION_COUNT,
} Convention;

/* `function` may be mangled. False for NULL. */
bool follows_convention(const char *function, Convention convention);

#endif
