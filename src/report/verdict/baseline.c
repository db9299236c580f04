/* Pairs this run's places with a baseline's, one to one: a second leak in a known function has no
 * partner, however small it is. */
#include "report/verdict/baseline.h"

#include <math.h>
#include <string.h>

#include "report/text.h"
#include "report/verdict/formats.h"
#include "report/verdict/identity.h"
#include "report/verdict/wording.h"

/* An amount is clearly more if it exceeds this multiple of the baseline's. */
#define TOLERANCE 1.5

/* The findings of one run that differ only in the compiler's copies of a line, or in the depth of
 * a recursion. */
typedef struct Place {
    Identity identity;
    Severity severity;
    double count, bytes; /* over all its loads; infinite for any amount */
    double loads, plugin_loads;
    bool every_load;
    const char *plugin_path;
    const json_t *json;  /* its first finding */
    GPtrArray *findings; /* Finding; empty in the baseline */
    struct Place *partner;
} Place;

static void free_place(void *data)
{
    Place *place = data;

    identity_clear(&place->identity);
    g_ptr_array_unref(place->findings);
    g_free(place);
}

static double amount_at(const json_t *object, const char *member)
{
    const json_t *value = json_object_get(object, member);

    return json_is_null(value) ? INFINITY : json_number_value(value);
}

static Severity severity_at(const json_t *finding)
{
    Severity severity = SEVERITY_ERROR;

    while (severity && !g_str_equal(json_text_at(finding, "severity"), severity_name(severity)))
        severity--;
    return severity;
}

static Place *add_to_places(GPtrArray *places, GHashTable *by_lines, const char *plugin_path,
                            const json_t *finding)
{
    Identity identity = identity_of(plugin_path, finding);
    const Severity severity = severity_at(finding);
    g_autofree char *key = g_strdup_printf("%s %d %s", identity.kind, severity, identity.lines);
    Place *place = g_hash_table_lookup(by_lines, key);

    if (place) {
        identity_clear(&identity);
    } else {
        place = g_new(Place, 1);
        *place =
            (Place){ identity, severity, .plugin_path = plugin_path, finding, g_ptr_array_new() };
        g_hash_table_insert(by_lines, g_steal_pointer(&key), place);
        g_ptr_array_add(places, place);
    }
    place->count += amount_at(finding, "count");
    place->bytes += amount_at(finding, "bytes");
    place->loads = MAX(place->loads, MAX(amount_at(finding, "loads"), 1));
    place->every_load |= json_is_true(json_object_get(finding, "every_load"));
    return place;
}

static double count_per_load(const Place *place)
{
    return place->count / place->loads;
}

static double bytes_per_load(const Place *place)
{
    return place->bytes / place->loads;
}

static int compare(double one, double other)
{
    return (one > other) - (one < other);
}

static int smallest_first(const void *a, const void *b)
{
    const Place *one = *(Place *const *)a, *other = *(Place *const *)b;

    return compare(one->severity, other->severity)
               ?: compare(bytes_per_load(one), bytes_per_load(other))
                      ?: compare(count_per_load(one), count_per_load(other));
}

/* The smallest first. `verdict` is what `json` was made from, or NULL for a baseline. */
static GPtrArray *places_of(const json_t *json, const Verdict *verdict)
{
    const json_t *plugins = json_object_get(json, "plugins");
    GPtrArray *places = g_ptr_array_new_with_free_func(free_place);

    for (size_t i = 0; i < json_array_size(plugins); i++) {
        const json_t *plugin = json_array_get(plugins, i);
        const json_t *findings = json_object_get(plugin, "findings");
        const PluginVerdict *source = verdict ? verdict->plugins->pdata[i] : NULL;
        g_autoptr(GHashTable) by_lines =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

        for (size_t index = 0; index < json_array_size(findings); index++) {
            Place *place = add_to_places(places, by_lines, json_text_at(plugin, "path"),
                                         json_array_get(findings, index));

            place->plugin_loads = MAX(amount_at(plugin, "loads"), place->loads);
            if (source)
                g_ptr_array_add(place->findings, source->findings->pdata[index]);
        }
    }
    g_ptr_array_sort(places, smallest_first);
    return places;
}

static bool has_more_things(const Place *now, const Place *then)
{
    return count_per_load(now) > TOLERANCE * count_per_load(then);
}

/* A block may hold a path, which is longer in a deeper checkout. */
static bool has_more_bytes(const Place *now, const Place *then)
{
    const double longer = (double)strlen(now->plugin_path) - (double)strlen(then->plugin_path);

    return bytes_per_load(now) >
           TOLERANCE * bytes_per_load(then) + MAX(longer, 0) * count_per_load(now);
}

/* One more load is allowed, as when a new test reaches a known fault, unless that makes it all. */
static bool has_spread(const Place *now, const Place *then)
{
    return now->loads > TOLERANCE * then->loads + !now->every_load &&
           now->loads / now->plugin_loads > TOLERANCE * then->loads / then->plugin_loads;
}

static bool is_no_worse(const Place *now, const Place *then)
{
    return now->severity <= then->severity && !has_more_things(now, then) &&
           !has_more_bytes(now, then) && !has_spread(now, then);
}

static bool is_equal(const Place *now, const Place *then)
{
    return smallest_first(&now, &then) == 0;
}

static bool is_equal_and_unmoved(const Place *now, const Place *then)
{
    return now->identity.lines == then->identity.lines && is_equal(now, then);
}

static bool is_any(const Place *now G_GNUC_UNUSED, const Place *then G_GNUC_UNUSED)
{
    return true;
}

/* Whether `part` is `whole` with some functions left out, as tail calls leave them out. */
static bool is_part_of(const GPtrArray *part, const GPtrArray *whole)
{
    guint found = 0;

    for (guint i = 0; i < whole->len && found < part->len; i++)
        found += whole->pdata[i] == part->pdata[found];
    return found == part->len;
}

typedef struct {
    bool (*amounts_fit)(const Place *now, const Place *then);
    bool allows_missing_callers;
} PairingRule;

static bool can_pair(const PairingRule *rule, const Place *now, const Place *then)
{
    const Identity *one = &now->identity, *other = &then->identity;

    if (one->functions->pdata[0] != other->functions->pdata[0] || one->plugin != other->plugin ||
        one->kind != other->kind || (other->detail && one->detail != other->detail) ||
        !rule->amounts_fit(now, then))
        return false;

    const bool has_no_others = is_part_of(one->functions, other->functions);
    const bool has_all = is_part_of(other->functions, one->functions);
    return rule->allows_missing_callers ? has_no_others || has_all : has_no_others && has_all;
}

/* The surest pairs are made first, so that what is left over is what has changed. Within a rule,
 * the largest place chooses first, and takes the smallest partner that fits. */
static void pair_places(const GPtrArray *current, const GPtrArray *earlier)
{
    static const PairingRule rules[] = {
        { is_equal_and_unmoved }, { is_equal }, { is_no_worse },
        { is_no_worse, true },    { is_any },   { is_any, true },
    };

    for (const PairingRule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        for (guint i = current->len; i-- > 0;) {
            Place *now = current->pdata[i];

            for (guint j = 0; j < earlier->len && !now->partner; j++) {
                Place *then = earlier->pdata[j];

                if (!then->partner && can_pair(rule, now, then)) {
                    now->partner = then;
                    then->partner = now;
                }
            }
        }
    }
}

static char *describe_rise(double now, double then, const char *unit)
{
    g_autofree char *ours = text_amount(llround(now), UNIT_COUNT);
    g_autofree char *theirs = text_amount(llround(then), UNIT_COUNT);

    return g_strdup_printf("it has grown: %s%s for each load, and the baseline has %s%s", ours,
                           unit, theirs, unit);
}

static char *describe_change(const Place *now, const Place *then)
{
    if (has_more_bytes(now, then))
        return describe_rise(bytes_per_load(now), bytes_per_load(then), " B");
    if (has_more_things(now, then))
        return describe_rise(count_per_load(now), count_per_load(then), "");
    if (has_spread(now, then))
        return g_strdup_printf(
            "it has spread: it occurs in %.0f of %.0f loads, and in the baseline in %.0f of %.0f",
            now->loads, now->plugin_loads, then->loads, then->plugin_loads);
    return g_strdup_printf("the baseline has it only as a %s", severity_name(then->severity));
}

static void mark_findings(const Place *now, GStringChunk *text)
{
    const bool is_known = now->partner && is_no_worse(now, now->partner);
    g_autofree char *change = now->partner && !is_known ? describe_change(now, now->partner) : NULL;

    for (guint i = 0; i < now->findings->len; i++) {
        Finding *finding = now->findings->pdata[i];

        finding->is_known = is_known;
        finding->change = change ? g_string_chunk_insert_const(text, change) : NULL;
    }
}

static int known_last(const void *a, const void *b)
{
    return (*(Finding *const *)a)->is_known - (*(Finding *const *)b)->is_known;
}

static void discount_known(Verdict *verdict, PluginVerdict *plugin)
{
    g_ptr_array_sort(plugin->findings, known_last);
    for (guint i = 0; i < plugin->findings->len; i++) {
        const Finding *finding = plugin->findings->pdata[i];

        plugin->counts[finding->severity] -= finding->is_known;
        verdict->counts[finding->severity] -= finding->is_known;
        plugin->known += finding->is_known;
    }
    verdict->baseline->known += plugin->known;
}

/* The messages of one kind differ in the library or function that they name. Those that differ
 * only in numbers and folders add up. Negative if `spots` has none like `spot`. */
static double count_of_blind_spot(const json_t *spots, const json_t *spot)
{
    const char *message = identity_of_text(json_text_at(spot, "message"));
    double count = -1;

    for (size_t i = 0; i < json_array_size(spots); i++) {
        const json_t *other = json_array_get(spots, i);

        if (g_str_equal(json_text_at(spot, "kind"), json_text_at(other, "kind")) &&
            identity_of_text(json_text_at(other, "message")) == message)
            count = MAX(count, 0) + amount_at(other, "count");
    }
    return count;
}

static void accept_blind_spots(Verdict *verdict, const json_t *current, const json_t *earlier)
{
    g_autoptr(GArray) known = g_array_new(false, false, sizeof(BlindSpotRecord));

    for (guint i = verdict->blind_spots->len; i-- > 0;) {
        const json_t *spot = json_array_get(current, i);

        if (count_of_blind_spot(current, spot) <= TOLERANCE * count_of_blind_spot(earlier, spot)) {
            g_array_prepend_val(known, g_array_index(verdict->blind_spots, BlindSpotRecord, i));
            g_array_remove_index(verdict->blind_spots, i);
        }
    }
    g_array_append_vals(verdict->blind_spots, known->data, known->len);
    verdict->baseline->known_blind_spots = known->len;
}

static void list_fixed(Verdict *verdict, const GPtrArray *earlier, bool saw_all)
{
    BaselineOutcome *outcome = verdict->baseline;
    g_autoptr(GHashTable) checked = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < verdict->plugins->len && saw_all; i++) {
        g_autofree char *path = text_printable(((PluginVerdict *)verdict->plugins->pdata[i])->path);

        g_hash_table_add(checked, (char *)identity_of_library(path));
    }
    for (guint i = earlier->len; i-- > 0;) {
        const Place *then = earlier->pdata[i];

        if (then->partner || then->severity == SEVERITY_NOTE)
            continue;
        if (!g_hash_table_contains(checked, then->identity.plugin)) {
            outcome->unchecked++;
            continue;
        }

        const FixedFinding fixed = {
            then->identity.plugin,
            then->identity.kind,
            g_string_chunk_insert(outcome->text, json_text_at(then->json, "place")),
            g_string_chunk_insert(outcome->text, json_text_at(then->json, "message")),
        };
        g_array_append_val(outcome->fixed, fixed);
    }
}

void baseline_apply(const json_t *baseline, const char *path, bool host_failed, Verdict *verdict)
{
    g_autoptr(json_t) json = json_of_verdict(verdict);
    g_autoptr(GPtrArray) current = places_of(json, verdict);
    g_autoptr(GPtrArray) earlier = places_of(baseline, NULL);
    GStringChunk *text = g_string_chunk_new(1024);

    verdict->baseline = g_new(BaselineOutcome, 1);
    *verdict->baseline =
        (BaselineOutcome){ g_string_chunk_insert(text, path),
                           .fixed = g_array_new(false, false, sizeof(FixedFinding)), .text = text };
    pair_places(current, earlier);
    for (guint i = 0; i < current->len; i++)
        mark_findings(current->pdata[i], text);
    for (guint i = 0; i < verdict->plugins->len; i++)
        discount_known(verdict, verdict->plugins->pdata[i]);
    /* A run that checked nothing must never pass. */
    if (verdict->plugins->len)
        accept_blind_spots(verdict, json_object_get(json, "blind_spots"),
                           json_object_get(baseline, "blind_spots"));
    list_fixed(verdict, earlier, !host_failed && !verdict_new_blind_spots(verdict));
}
