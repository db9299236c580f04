/* The host's own count of its allocations, in a file that outlives every one of its processes. */
#ifndef LEDGER_H
#define LEDGER_H

#include <stdatomic.h>

#include "specimen.h"

enum { BLOCK_SIZE = 72 };

/* A thread can be killed inside malloc, so the true count lies between the two. */
typedef struct {
    _Alignas(8) _Atomic uint64_t begun, finished;
} Account;

typedef struct {
    Account host, child, alpha, omega;
} Ledger;

#define ACCOUNTED_FUNCTION(name)                             \
    static FRAME void name(Account *account, unsigned count) \
    {                                                        \
        for (unsigned made = 0; made < count; made++) {      \
            account->begun++;                                \
            void *block = malloc(BLOCK_SIZE);                \
            ESCAPE(block);                                   \
            account->finished++;                             \
            free(block);                                     \
        }                                                    \
    }

#endif
