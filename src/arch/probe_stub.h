/* The code and data that the recorder generates for one probe. One layout for 32 and 64 bit.
 *
 * The function's entry jumps to `code`. That enters the agent, runs the instructions that the jump
 * has displaced, and jumps back. Stubs lie in an array that is within reach of the function. */
#ifndef PLUGPROF_ARCH_PROBE_STUB_H
#define PLUGPROF_ARCH_PROBE_STUB_H

#include <stdint.h>

#include "arch/select.h"

/* Defines PROBE_JUMP_SIZE, and PROBE_REACH: the most that a stub may lie from its module. */
#include ARCH_HEADER(probe_jump.h)

enum {
    PROBE_CODE_SIZE = 64,
    PROBE_RESUME_OFFSET = 12, /* in `code`: where the agent hands control back */
    PROBE_DATA_WORDS = 4,
};

/* A call that is followed to its end returns to a thunk in the agent. There is one thunk for each
 * return address that has been seen, and a table of words holds those addresses. */
enum { PROBE_THUNKS = 16384, PROBE_THUNK_SIZE = 16 };

enum { PROBE_WORDS_UNKNOWN = INT32_MAX };

typedef struct {
    _Alignas(8) uint8_t code[PROBE_CODE_SIZE];
    uint64_t resume, entry, after_call; /* addresses that `code` loads */
    uint32_t kind;                      /* a ProbeKind */
    uint32_t stack_words;               /* of arguments that the function may use */
    uint64_t data[PROBE_DATA_WORDS];
} ProbeStub;

_Static_assert(sizeof(ProbeStub) == 128, "one layout for all");

#endif
