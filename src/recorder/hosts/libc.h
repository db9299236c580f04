/* The rows of wire/libc_functions.def, one function at a time. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_HOSTS_LIBC_H
#define PLUGPROF_RECORDER_HOSTS_LIBC_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *name;
    const char *harm;               /* to a real-time caller, as "sleeps"; NULL if not looked for */
    bool allocates, opens, creates; /* its caller must release a block, a descriptor, a handle */
    bool closes, changes_state;
    bool has_stack_arguments; /* even in 64 bit */
    bool acts_for_caller;     /* for the module that its return address lies in */
    bool is_probed_in_agent_only;
    uint8_t size_factors[2], harmless_if_0; /* as in an UnsafeProbe */
    unsigned number;                        /* its place in the table, from 1 */
} LibcFunction;

/* For a function that is not listed, these give one that has no name and does nothing. */
const LibcFunction *libc_function_named(const char *name);
const LibcFunction *libc_function_numbered(uint64_t number);

#endif
