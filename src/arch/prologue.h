/* Unwind rules for generated code that has no tables, in the few places where the frame pointer is
 * not the function's own. Each gives RULE_UNKNOWN wherever the frame pointer is the best guess. */
#ifndef PLUGPROF_ARCH_PROLOGUE_H
#define PLUGPROF_ARCH_PROLOGUE_H

#include "arch/arch.h"
#include "arch/unwind.h"

enum { PROLOGUE_MAX_BYTES = 48, INSTRUCTION_MAX_BYTES = 8 };

/* For the instruction that holds byte `offset` of a function that starts with `code`. */
UnwindRule prologue_rule(const Arch *arch, const uint8_t *code, size_t size, size_t offset);
/* For a thread that is about to run `code`, in a function whose start is not known. */
UnwindRule next_instruction_rule(const Arch *arch, const uint8_t *code, size_t size);

/* How far above sp a function that starts with `code` sets its frame pointer; -1 if not known. */
int32_t prologue_frame_size(const Arch *arch, const uint8_t *code, size_t size);

#endif
