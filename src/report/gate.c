#include "report/gate.h"

#include <math.h>

#include "report/comparable.h"
#include "report/text.h"

enum { MOST_RUNS_ADVISED = 200 };

/* What is judged. */
typedef struct {
    const char *name;
    Unit unit;
    Change change;
} Figure;

static char *describe_growth(const Figure *figure, double limit)
{
    g_autofree char *before = text_amount(figure->change.before, figure->unit);
    g_autofree char *after = text_amount(figure->change.after, figure->unit);

    return g_strdup_printf(
        "%s grew from %s to %s, which is more than the %g%% that --fail-above allows", figure->name,
        before, after, limit);
}

static char *describe_doubt(const Figure *figure, double limit)
{
    const Change *change = &figure->change;
    const double growth = change_growth(*change);
    const unsigned needed = series_runs_needed(&change->series[0], &change->series[1],
                                               fabs(growth - limit), MOST_RUNS_ADVISED);
    g_autofree char *remedy =
        needed ? g_strdup_printf("Record at least %u runs of each build, or longer ones", needed)
               : g_strdup("The change is too near the limit for more runs to settle it");

    return g_strdup_printf("too few runs to tell: %s changed by between %+.1f%% and %+.1f%%, and "
                           "--fail-above allows %g%%. %s",
                           figure->name, growth - change->margin, growth + change->margin, limit,
                           remedy);
}

/* A failure outweighs a doubt, which outweighs a pass. */
static void judge(Gate *gate, const Figure *figure, bool is_repeated)
{
    const double growth = change_growth(figure->change);
    const double margin = is_repeated ? figure->change.margin : 0;
    const bool fails = growth - margin > gate->limit;

    if (gate->outcome == GATE_FAILED || (gate->outcome == GATE_UNDECIDED && !fails))
        return;
    gate->change = figure->change;
    if (growth + margin <= gate->limit)
        return;
    g_free(gate->reason);
    gate->outcome = fails ? GATE_FAILED : GATE_UNDECIDED;
    gate->reason = (fails ? describe_growth : describe_doubt)(figure, gate->limit);
}

static void judge_calls(Gate *gate, const Selection *selection, const Diff *diff,
                        Percentile percentile)
{
    for (guint i = 0; i < diff->calls->len; i++) {
        const CallChange *row = &g_array_index(diff->calls, CallChange, i);
        g_autofree char *name =
            g_strdup_printf("%s of %s", percentile_name(percentile),
                            names_function(selection->names, row->function)->name);

        judge(gate, &(Figure){ name, UNIT_NANOSECONDS, row->percentiles[percentile] },
              diff_is_repeated(selection->profile));
    }
}

Gate gate_decide(const Selection *selection, const Diff *diff, Percentile percentile, double limit)
{
    const Profile *profile = selection->profile;
    const MetricInfo *info = metric_info(diff->metric);
    const bool is_of_calls = percentile < PERCENTILE_COUNT;
    g_autofree char *obstacle = why_not_comparable(selection, diff->metric);
    Gate gate = { GATE_PASSED, limit, diff->total };

    if (!obstacle && is_of_calls && !diff->calls->len)
        obstacle = g_strdup(
            "the calls: no function was timed and called in every run. Record each with --calls");
    if (obstacle) {
        gate.outcome = GATE_INCOMPARABLE;
        gate.reason = g_strconcat("--fail-above cannot judge ", obstacle, NULL);
        return gate;
    }
    if (is_of_calls)
        judge_calls(&gate, selection, diff, percentile);
    else
        judge(&gate, &(Figure){ info->name, info->unit, diff->total }, diff_is_repeated(profile));
    if (!diff_is_repeated(profile) &&
        (is_of_calls || metric_in(diff->metric, METRICS_TIME) || profile->heap_sample))
        gate.warning = g_strdup_printf("one run of each build is too few to tell a change in %s "
                                       "from noise. Give two folders of repeated runs",
                                       is_of_calls ? percentile_name(percentile) : info->name);
    return gate;
}

void gate_clear(Gate *gate)
{
    g_free(gate->reason);
    g_free(gate->warning);
}

json_t *json_of_gate(const Gate *gate)
{
    static const char *const outcomes[] = { [GATE_PASSED] = "passed",
                                            [GATE_FAILED] = "failed",
                                            [GATE_UNDECIDED] = "undecided",
                                            [GATE_INCOMPARABLE] = "incomparable" };

    /* json_real() gives NULL, and so null, for infinite growth. */
    return json_pack("{ss sf so? sf so? so?}", "outcome", outcomes[gate->outcome], "limit",
                     gate->limit, "growth", json_real(change_growth(gate->change)), "margin",
                     gate->change.margin, "reason",
                     gate->reason ? json_of_text(gate->reason) : NULL, "warning",
                     gate->warning ? json_of_text(gate->warning) : NULL);
}
