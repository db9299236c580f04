/* How a stack tells that it is part of a library's load or unload. */
#ifndef PLUGPROF_RECORDING_LOAD_STEPS_H
#define PLUGPROF_RECORDING_LOAD_STEPS_H

#include <string.h>

typedef enum { LOADER_CALL_NONE, LOADER_CALL_OPEN, LOADER_CALL_CLOSE } LoaderCall;

/* By any of glibc's names for the function, such as dlopen or ___dlopen. */
static inline LoaderCall loader_call_named(const char *function)
{
    function += strspn(function, "_");
    if (strcmp(function, "dlopen") == 0 || strcmp(function, "dlmopen") == 0)
        return LOADER_CALL_OPEN;
    return strcmp(function, "dlclose") == 0 ? LOADER_CALL_CLOSE : LOADER_CALL_NONE;
}

typedef enum {
    LOAD_STEP_MAPPING,
    LOAD_STEP_RELOCATION,
    LOAD_STEP_CONSTRUCTORS,
    LOAD_STEP_DESTRUCTORS,
    LOAD_STEP_UNMAPPING,
    LOAD_STEP_DEPENDENCY, /* no step of its own: the next frame is one, of a dependency */
    LOAD_STEP_COUNT,
} LoadStep;

/* Below the call, a step of the loader's own has a frame in the library. Its name is this, the
 * library's file name and "]". NULL for the steps in which the library's code runs. */
static inline const char *load_step_marker(LoadStep step)
{
    static const char *const markers[LOAD_STEP_COUNT] = {
        [LOAD_STEP_MAPPING] = "[mapping ",
        [LOAD_STEP_RELOCATION] = "[relocating ",
        [LOAD_STEP_UNMAPPING] = "[unmapping ",
        [LOAD_STEP_DEPENDENCY] = "[dependencies of ",
    };

    return markers[step];
}

#endif
