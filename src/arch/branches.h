/* Finds the calls and jumps by which one function reaches another, without decoding all code. */
#ifndef PLUGPROF_ARCH_BRANCHES_H
#define PLUGPROF_ARCH_BRANCHES_H

#include <stddef.h>
#include <stdint.h>

typedef void BranchFunc(void *data, uint64_t site, uint64_t target);

/* For `size` bytes that lie at `address`. Most of what is passed on merely looks like a branch, so
 * only a match with a known target means something. x86's jumps by one byte are left out. */
void code_foreach_branch(const uint8_t *code, size_t size, uint64_t address, BranchFunc *func,
                         void *data);

#endif
