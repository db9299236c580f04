/* A short busy wait before a sleep. Questions about unwind rules come in bursts and are answered in
 * microseconds, while waking an idle CPU costs tens of them. */
#ifndef PLUGPROF_WIRE_SPIN_H
#define PLUGPROF_WIRE_SPIN_H

#include <stdatomic.h>
#include <stdbool.h>

#include "arch/native.h"

enum { SPIN_TURNS = 2048, SPIN_MAX_FAILURES = 8 };

/* Starts as zeros. Where the other side has no CPU of its own every spin fails, so each failure in
 * a row doubles the number of waits that go without one. */
typedef struct {
    unsigned failures, skips;
} Spinner;

/* Whether `*word` came to differ from `value` within `turns`. */
static inline bool spin_while_equal(Spinner *spinner, _Atomic uint32_t *word, uint32_t value,
                                    unsigned turns)
{
    if (spinner->skips) {
        spinner->skips--;
        return false;
    }
    while (turns--) {
        if (*word != value) {
            spinner->failures = 0;
            return true;
        }
        arch_relax();
    }
    spinner->skips = (1u << spinner->failures) / 4;
    spinner->failures += spinner->failures < SPIN_MAX_FAILURES;
    return false;
}

#endif
