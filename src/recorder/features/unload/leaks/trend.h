/* Whether an amount keeps rising with a plugin's work. No time enters the answer. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_TREND_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEAKS_TREND_H

#include "recorder/features/unload/phases.h"

/* A level is an amount, and the next level is larger by the fourth root of 2. */
enum { LEVELS_TO_DOUBLE = 4, LEVELS_KEPT = 2 * LEVELS_TO_DOUBLE + 1 };

/* Starts out as zeros. */
typedef struct {
    int64_t peak;
    unsigned rises;        /* how many new peaks there were */
    unsigned rising_calls; /* in how many calls into the plugin */
    unsigned level;
    Work last_rise;
    Work reached[LEVELS_KEPT]; /* when the peak first reached each of the latest levels */
} Trend;

/* `amount` is above the peak. */
void trend_rise(Trend *trend, int64_t amount, Work now);

/* Whether it rose in enough calls to be measured by them. If not, it is measured in steps. */
bool trend_spans_calls(const Trend *trend);
/* Whether a rise that took so much work has ended, now that there has been `flat` more. */
bool trend_has_ended(const Trend *trend, uint64_t rise, uint64_t flat);
/* Whether it rose steadily until the work's `end`, and mostly remains. */
bool trend_is_rising(const Trend *trend, int64_t amount, Work end);

#endif
