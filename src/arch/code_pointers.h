/* Finds the addresses that code takes, as in `callback = &function`. */
#ifndef PLUGPROF_ARCH_CODE_POINTERS_H
#define PLUGPROF_ARCH_CODE_POINTERS_H

#include "arch/arch.h"

typedef void CodePointerFunc(void *data, uint64_t address);

/* Calls `func` for each address that the relocated code at `address` may compute. It does not
 * decode, so it also gives values that are no addresses: keep only those that start a function. */
void code_foreach_pointer(const Arch *arch, const uint8_t *code, size_t size, uint64_t address,
                          CodePointerFunc *func, void *data);

#endif
