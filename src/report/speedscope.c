#include "report/exports.h"

#include "report/events.h"
#include "report/json.h"

typedef struct {
    json_t *samples, *weights;
    int64_t total;
    uint32_t stack; /* of the latest sample */
} ThreadSamples;

typedef struct {
    const Selection *selection;
    Metric metric;
    json_t *frames;
    json_t **indexes;       /* by function: its place in `frames`, shared by all its uses */
    ThreadSamples *threads; /* by thread */
} Builder;

static json_t *frame_index(const Builder *builder, uint32_t site_number)
{
    const Names *names = builder->selection->names;
    const SourceSite *site = names_site(names, site_number);
    const Function *function = names_function(names, site->function);

    if (!builder->indexes[site->function]) {
        const char *file = *site->file ? site->file : names_library(names, function->library)->path;

        builder->indexes[site->function] =
            json_integer((json_int_t)json_array_size(builder->frames));
        json_array_append_new(builder->frames,
                              json_pack("{so so*}", "name", json_of_text(function->name), "file",
                                        *file ? json_of_text(file) : NULL));
    }
    return builder->indexes[site->function];
}

static void add_sample(const Cost *cost, void *data)
{
    const Builder *builder = data;
    ThreadSamples *thread = &builder->threads[cost->thread];
    const int64_t amount = cost->amounts.of[builder->metric];

    if (!thread->samples)
        *thread = (ThreadSamples){ json_array(), json_array() };
    if (thread->stack != cost->stack) {
        json_t *stack = json_array();

        for (uint32_t level = 0; level < cost->depth; level++)
            json_array_append(stack, frame_index(builder, cost->sites[level]));
        json_array_append_new(thread->samples, stack);
        json_array_append_new(thread->weights, json_integer(0));
        thread->stack = cost->stack;
    }

    json_t *weight = json_array_get(thread->weights, json_array_size(thread->weights) - 1);
    json_integer_set(weight, json_integer_value(weight) + amount);
    thread->total += amount;
}

/* Takes `name` and the samples. */
static json_t *json_of_samples(char *name, const ThreadSamples *thread, Metric metric)
{
    const Unit unit = metric_info(metric)->unit;

    return json_pack("{ss so ss si sI so so}", "type", "sampled", "name", json_take_text(name),
                     "unit", unit == UNIT_COUNT ? "none" : unit_name(unit), "startValue", 0,
                     "endValue", (json_int_t)thread->total, "samples", thread->samples, "weights",
                     thread->weights);
}

/* Returns the place of the costliest. */
static size_t add_profiles(json_t *profiles, const Builder *builder)
{
    const Profile *profile = builder->selection->profile;
    size_t costliest = 0;
    int64_t most = 0;

    for (guint number = 1; number < profile->threads->len; number++) {
        const ThreadSamples *samples = &builder->threads[number];
        const ThreadRecord *thread = profile_thread(profile, number);

        if (samples->total > most) {
            most = samples->total;
            costliest = json_array_size(profiles);
        }
        if (samples->samples)
            json_array_append_new(
                profiles, json_of_samples(describe_thread(thread), samples, builder->metric));
    }
    if (!json_array_size(profiles))
        json_array_append_new(
            profiles,
            json_of_samples(
                g_strconcat("Empty: ", selection_why_empty(builder->selection, builder->metric),
                            NULL),
                &(ThreadSamples){ json_array(), json_array() }, builder->metric));
    return costliest;
}

void export_speedscope(const Selection *selection, Metric metric, FILE *out)
{
    const Profile *profile = selection->profile;
    g_autofree json_t **indexes = g_new0(json_t *, selection->names->functions->len);
    g_autofree ThreadSamples *threads = g_new0(ThreadSamples, profile->threads->len);
    Builder builder = { selection, metric, json_array(), indexes, threads };
    json_t *profiles = json_array();

    selection_walk(selection, 1U << metric, add_sample, &builder);

    const size_t costliest = add_profiles(profiles, &builder);
    char *name = g_strdup_printf("%s: %s%s", profile_run(profile, 0)->record.command,
                                 metric_info(metric)->title,
                                 profile_is_complete(profile) ? "" : " (incomplete)");
    g_autoptr(json_t) root =
        json_pack("{ss ss so sI s{so} so}", "$schema",
                  "https://www.speedscope.app/file-format-schema.json", "exporter",
                  "plugprof " PLUGPROF_VERSION, "name", json_take_text(name), "activeProfileIndex",
                  (json_int_t)costliest, "shared", "frames", builder.frames, "profiles", profiles);

    (void)json_dumpf(root, out, JSON_COMPACT);
    (void)fputc('\n', out);
    for (guint function = 0; function < selection->names->functions->len; function++)
        json_decref(indexes[function]);
}
