/* Unwinding generated code that has no tables. */
#ifndef PLUGPROF_RECORDER_JIT_GUESS_H
#define PLUGPROF_RECORDER_JIT_GUESS_H

#include "recorder/jit/code_map.h"
#include "recorder/jit/jit.h"

/* The frame pointer rule, unless the code itself shows that it does not hold at `address`. */
UnwindRule guess_rule(const JitProcess *process, const CodeMap *map, uint64_t address,
                      bool interrupted);

#endif
