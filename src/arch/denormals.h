/* Tells whether the calling thread's code works on denormal numbers, on processors that are slow
 * at that. It needs libc alone, and uses general registers only. Each processor's file defines:
 *
 * arch_denormals_begin()  starts watching, and returns a flag for the next
 * arch_denormals_end(flag)
 *                         whether an operand was denormal since then. The floating-point status is
 *                         afterwards as it would have been without the two. */
#ifndef PLUGPROF_ARCH_DENORMALS_H
#define PLUGPROF_ARCH_DENORMALS_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/select.h"

#include ARCH_HEADER(denormals.h)

#endif
