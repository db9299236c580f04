#include "recorder/features/unload/leaks/trend.h"

#include <math.h>

/* At a steady rate, the last doubling takes two or three times the work of the one before. Far more
 * is a cache that is nearly full; far less is one burst, interrupted. */
enum { MOST_SLOWDOWN = 7, MOST_SPEEDUP = 8 };

/* With fewer rises it may be a buffer that doubles, and so is flat for as long as it took to fill.
 */
enum { MIN_SMOOTH_RISES = 32 };

void trend_rise(Trend *trend, int64_t amount, Work now)
{
    const unsigned level = LEVELS_KEPT + (unsigned)(LEVELS_TO_DOUBLE * log2((double)amount));
    const unsigned crossed = MIN(level - trend->level, LEVELS_KEPT);

    trend->rising_calls += !trend->rises || now.calls != trend->last_rise.calls;
    trend->rises++;
    trend->peak = amount;
    trend->level = level;
    trend->last_rise = now;
    for (unsigned i = 0; i < crossed; i++)
        trend->reached[(level - i) % LEVELS_KEPT] = now;
}

bool trend_spans_calls(const Trend *trend)
{
    return trend->rising_calls >= MIN_CALLS_OF_WORK;
}

static uint64_t work_between(const Trend *trend, Work from, Work to)
{
    return trend_spans_calls(trend) ? to.calls - from.calls : to.steps - from.steps;
}

bool trend_has_ended(const Trend *trend, uint64_t rise, uint64_t flat)
{
    return flat > (trend->rises < MIN_SMOOTH_RISES ? rise : rise / 2);
}

bool trend_is_rising(const Trend *trend, int64_t amount, Work end)
{
    const Work quarter = trend->reached[(trend->level - 2 * LEVELS_TO_DOUBLE) % LEVELS_KEPT];
    const Work half = trend->reached[(trend->level - LEVELS_TO_DOUBLE) % LEVELS_KEPT];
    const uint64_t earlier = work_between(trend, quarter, half);
    const uint64_t later = work_between(trend, half, trend->last_rise);
    const uint64_t flat = work_between(trend, trend->last_rise, end);

    /* The last two doublings are three quarters of a steady rise. */
    return later && amount * 2 > trend->peak && later <= earlier * MOST_SLOWDOWN &&
           earlier <= later * MOST_SPEEDUP &&
           !trend_has_ended(trend, (earlier + later) * 4 / 3, flat) &&
           (trend_spans_calls(trend) || end.calls - trend->last_rise.calls < MIN_CALLS_OF_WORK);
}
