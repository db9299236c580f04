/* Whether a function can be made to return to a thunk, as far as its own code tells. That includes
 * all code that it jumps to, in any module, since a tail call hands the return address on. */
#ifndef PLUGPROF_RECORDER_FEATURES_PROBES_RETURNS_H
#define PLUGPROF_RECORDER_FEATURES_PROBES_RETURNS_H

#include "recorder/modules/address_space.h"

/* The size of the function at `address` in the module's file: by its unwind table, or else as far
 * as its branches lead. 0 if neither tells. */
uint64_t function_size(const Module *module, uint64_t address);

/* Remembers what it has decoded. The modules of `space` must not change while it is in use. */
typedef struct ReturnCheck ReturnCheck;

ReturnCheck *return_check_new(const AddressSpace *space);
void return_check_free(ReturnCheck *check);

/* For the function that has `size` bytes at `address` in the module's file. Returns the reason why
 * its return address must stay, as a clause; or NULL, and sets `stack_words` as in a ProbeStub. */
const char *return_check_function(ReturnCheck *check, const Module *module, uint64_t address,
                                  uint64_t size, uint32_t *stack_words);
/* The same for the function that an import leads to. */
const char *return_check_import(ReturnCheck *check, const char *name, uint32_t *stack_words);

#endif
