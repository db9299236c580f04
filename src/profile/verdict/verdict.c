#include "profile/verdict/verdict.h"

#include <fnmatch.h>

#include "profile/metric.h"
#include "profile/verdict/unfinished.h"

/* What one load left. */
typedef struct {
    uint32_t process, load;
    int64_t count, bytes;
} LoadShare;

typedef struct {
    Finding finding;
    PluginVerdict *plugin;
    GArray *shares;           /* LoadShare */
    uint32_t most_in_process; /* of its loads */
} FindingGroup;

typedef struct {
    Verdict *verdict;
    SuppressionMatcher *matcher; /* or NULL */
    GHashTable *plugins;         /* interned path -> PluginVerdict */
    GHashTable *places;          /* see group_key() -> FindingGroup */
    GPtrArray *groups;
    GHashTable *largest_holders; /* PluginVerdict -> the FindingGroup that holds the most */
    bool unselected;             /* it takes what --plugin leaves out, and nothing else */
} VerdictBuilder;

static void free_plugin(void *data)
{
    g_ptr_array_unref(((PluginVerdict *)data)->findings);
    g_array_unref(((PluginVerdict *)data)->lost_by_load);
    g_free(data);
}

static void free_group(void *data)
{
    g_array_unref(((FindingGroup *)data)->shares);
    g_free(data);
}

static PluginVerdict *new_plugin(const char *path, const char *name)
{
    const PluginVerdict plugin = { path, name,
                                   .lost_by_load = g_array_new(false, true, sizeof(int64_t)),
                                   .findings = g_ptr_array_new_with_free_func(g_free) };

    return g_memdup2(&plugin, sizeof plugin);
}

static PluginVerdict *plugin_of(VerdictBuilder *builder, const ProfileModule *module)
{
    PluginVerdict *plugin = g_hash_table_lookup(builder->plugins, module->path);

    if (!plugin) {
        plugin = new_plugin(module->path, module->name);
        g_hash_table_insert(builder->plugins, (char *)module->path, plugin);
        g_ptr_array_add(builder->verdict->plugins, plugin);
    }
    return plugin;
}

/* A glob may have named its soname, with which its file's name begins. */
static bool was_checked(const Profile *profile, const ProfileModule *module)
{
    const RunRecord *run = &profile_run(profile, module->run)->record;
    g_auto(GStrv) globs = g_strsplit(run->plugins, "\n", -1);
    bool matches = !*run->plugins;

    for (char **glob = globs; *glob && !matches; glob++) {
        g_autofree char *versioned = g_strconcat(*glob, ".*", NULL);

        matches = fnmatch(*glob, module->path, 0) == 0 || fnmatch(*glob, module->name, 0) == 0 ||
                  fnmatch(versioned, module->name, 0) == 0;
    }
    return matches && module->role == MODULE_PLUGIN && run->features & FEATURE_CHECK;
}

static void add_plugins(VerdictBuilder *builder)
{
    const Profile *profile = builder->verdict->profile;

    for (uint32_t number = 1; number < profile->modules->len; number++) {
        const ProfileModule *module = profile_module(profile, number);

        if (module->loads && (builder->unselected || was_checked(profile, module))) {
            PluginVerdict *plugin = plugin_of(builder, module);

            plugin->loads += module->loads;
            plugin->unloads += module->unloads;
        }
    }
}

typedef struct {
    const Profile *profile;
    GString *text;
    bool by_line; /* resources are told apart more finely, since each has its own description */
} GroupKey;

/* A line is one place, however often the compiler has copied it. An address means something within
 * one build alone. */
static void add_call_to_key(const ProfileCall *call, void *data)
{
    const GroupKey *key = data;
    const ProfileModule *module = profile_module(key->profile, call->module);

    g_string_append_printf(key->text, "\n%p %s ", (const void *)module->path, call->function);
    if (key->by_line && call->line)
        g_string_append_printf(key->text, "%p:%u", (const void *)call->file, call->line);
    else
        g_string_append_printf(key->text, "%p+%" G_GINT64_MODIFIER "x",
                               (const void *)module->build_id, call->address);
}

/* One that this version does not know excuses nothing. */
static FindingExemption exemption_of(const FindingRecord *record)
{
    return record->exemption < EXEMPTION_COUNT ? record->exemption : EXEMPTION_NONE;
}

/* Text is interned, so its address stands for it. */
static char *group_key(const Profile *profile, const FindingRecord *record, FindingKind kind)
{
    GroupKey key = { profile, g_string_new(NULL), finding_is_heap(kind) };

    g_string_printf(
        key.text, "%p %d %d %p", (const void *)profile_module(profile, record->plugin)->path, kind,
        exemption_of(record),
        finding_kind_info(kind)->splits_by_detail ? (const void *)record->detail : NULL);
    stack_foreach_own_call(profile, record->stack, add_call_to_key, &key);
    return g_string_free(key.text, false);
}

static FindingGroup *group_of(VerdictBuilder *builder, const ProfileFinding *seen)
{
    const FindingRecord *record = &seen->record;
    const Profile *profile = builder->verdict->profile;
    const FindingKind kind = record->kind == FINDING_LOST_INDIRECTLY ? FINDING_LOST : record->kind;
    g_autofree char *key = group_key(profile, record, kind);
    FindingGroup *group = g_hash_table_lookup(builder->places, key);

    if (!group) {
        group = g_new(FindingGroup, 1);
        *group = (FindingGroup){ { kind, .flags = record->flags, record->stack, record->other_stack,
                                   record->subject, record->detail, .address = record->address,
                                   seen->first_stack, seen->stack_count, exemption_of(record) },
                                 finding_is_unowned(kind)
                                     ? builder->verdict->unowned
                                     : plugin_of(builder, profile_module(profile, record->plugin)),
                                 g_array_new(false, false, sizeof(LoadShare)) };
        g_hash_table_insert(builder->places, g_steal_pointer(&key), group);
        g_ptr_array_add(builder->groups, group);
    }
    return group;
}

static void add_record(VerdictBuilder *builder, const ProfileFinding *seen)
{
    const FindingRecord *record = &seen->record;
    FindingGroup *group = group_of(builder, seen);
    Finding *finding = &group->finding;
    const LoadShare share = { record->process, record->load, record->count, record->bytes };

    g_array_append_val(group->shares, share);
    finding->flags &= record->flags;
    finding->count += record->count;
    finding->bytes += record->bytes;
    if (record->kind == FINDING_LOST_INDIRECTLY) {
        finding->indirect_count += record->count;
        finding->indirect_bytes += record->bytes;
    }
    if (!*finding->subject)
        finding->subject = record->subject;
}

static int by_load(const void *a, const void *b)
{
    const LoadShare *one = a, *other = b;

    return compare_descending(other->process, one->process)
               ?: compare_descending(other->load, one->load);
}

/* Leaves one share for each load, in order. */
static void merge_shares(GArray *shares)
{
    LoadShare *all = (LoadShare *)shares->data;
    guint last = 0;

    g_array_sort(shares, by_load);
    for (guint i = 1; i < shares->len; i++) {
        if (by_load(&all[last], &all[i]) == 0) {
            all[last].count += all[i].count;
            all[last].bytes += all[i].bytes;
        } else {
            all[++last] = all[i];
        }
    }
    g_array_set_size(shares, last + 1);
}

static void count_loads(FindingGroup *group)
{
    merge_shares(group->shares);

    const LoadShare *shares = (const LoadShare *)group->shares->data;
    Finding *finding = &group->finding;
    uint32_t in_process = 0;

    finding->loads = group->shares->len;
    finding->every_load = finding->loads >= group->plugin->loads;
    /* A message on references names no loads, so it must give the total. */
    finding->is_even = finding->kind != FINDING_REFERENCE;
    for (guint i = 0; i < finding->loads; i++) {
        in_process = i && shares[i].process == shares[i - 1].process ? in_process + 1 : 1;
        group->most_in_process = MAX(group->most_in_process, in_process);
        finding->is_even &=
            shares[i].count == shares[0].count && shares[i].bytes == shares[0].bytes;
    }
}

/* The shares are in the order of their processes. */
static void list_commands(const Profile *profile, const GArray *shares, Finding *finding)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < shares->len; i++) {
        const char *command =
            profile_process(profile, g_array_index(shares, LoadShare, i).process)->command;

        if (!command || !*command || !g_hash_table_add(seen, (char *)command))
            continue;
        if (finding->command_count < FINDING_COMMANDS)
            finding->commands[finding->command_count] = command;
        finding->command_count++;
    }
}

/* Two loads out of many may just have filled a cache. */
static bool keeps_growing(const FindingGroup *group)
{
    return group->finding.flags & FINDING_GROWN ||
           group->most_in_process >= (group->finding.every_load ? 2 : 3);
}

static Severity weigh(const FindingGroup *group)
{
    const Finding *finding = &group->finding;
    const Severity usual = finding_kind_info(finding->kind)->severity;

    if (!finding_is_resource(finding->kind))
        return finding->flags & FINDING_UNSURE && !finding_is_heap(finding->kind) ? SEVERITY_WARNING
                                                                                  : usual;
    if (finding->flags & FINDING_AT_EXIT)
        return SEVERITY_NOTE;
    if (finding->flags & FINDING_ON_BEHALF)
        return keeps_growing(group) ? SEVERITY_WARNING : SEVERITY_NOTE;
    /* libc keeps one descriptor for each purpose, not one for each load. */
    if (finding->kind == FINDING_DESCRIPTOR && keeps_growing(group))
        return usual;
    return finding->flags & FINDING_UNSURE ? SEVERITY_WARNING : usual;
}

static bool suppress(const VerdictBuilder *builder, PluginVerdict *plugin, const Finding *finding)
{
    const SuppressionQuery query = { builder->verdict->profile, finding->kind, finding->stack,
                                     plugin->path };
    const int index = builder->matcher ? suppression_matcher_find(builder->matcher, &query) : -1;

    if (index < 0)
        return false;

    SuppressionUse *use = &g_array_index(builder->verdict->uses, SuppressionUse, index);
    use->findings++;
    use->count += finding->count;
    use->bytes += finding->bytes;
    plugin->suppressed++;
    return true;
}

static void add_to_loads(PluginVerdict *plugin, const GArray *shares)
{
    enum { LOADS_LISTED = 1000 };
    GArray *lost = plugin->lost_by_load;

    for (guint i = 0; i < shares->len; i++) {
        const LoadShare *share = &g_array_index(shares, LoadShare, i);

        if (share->load - 1 >= LOADS_LISTED)
            continue;
        g_array_set_size(lost, MAX(MAX(lost->len, share->load), MIN(plugin->loads, LOADS_LISTED)));
        g_array_index(lost, int64_t, share->load - 1) += share->bytes;
    }
}

static void add_finding(Verdict *verdict, PluginVerdict *plugin, const Finding *finding)
{
    plugin->counts[finding->severity]++;
    verdict->counts[finding->severity]++;
    g_ptr_array_add(plugin->findings, g_memdup2(finding, sizeof *finding));
}

static void pass_over(Verdict *verdict, FindingGroup *group)
{
    PassedOver *total = &group->plugin->passed_over[group->finding.exemption];

    total->findings++;
    total->bytes += group->finding.bytes;
    group->finding.severity = SEVERITY_NOTE;
    if (verdict->shows_passed_over)
        add_finding(verdict, group->plugin, &group->finding);
}

static void finish_group(VerdictBuilder *builder, FindingGroup *group)
{
    Finding *finding = &group->finding;
    PluginVerdict *plugin = group->plugin;

    count_loads(group);
    list_commands(builder->verdict->profile, group->shares, finding);
    if (plugin == builder->verdict->unowned) {
        finding->is_even = false;
        g_ptr_array_add(plugin->findings, g_memdup2(finding, sizeof *finding));
        return;
    }
    if (finding->exemption) {
        pass_over(builder->verdict, group);
        return;
    }
    if (finding->kind == FINDING_HELD) {
        plugin->held_blocks += finding->count;
        plugin->held_bytes += finding->bytes;

        const FindingGroup *largest = g_hash_table_lookup(builder->largest_holders, plugin);
        if (!largest || finding->bytes > largest->finding.bytes)
            g_hash_table_insert(builder->largest_holders, plugin, group);
    }
    if ((finding->kind == FINDING_HELD && !keeps_growing(group)) ||
        suppress(builder, plugin, finding))
        return;
    if (finding->kind == FINDING_LOST) {
        plugin->lost_blocks += finding->count;
        plugin->lost_bytes += finding->bytes;
        add_to_loads(plugin, group->shares);
    }
    finding->severity = weigh(group);
    add_finding(builder->verdict, plugin, finding);
}

static void apply_held_limit(const VerdictBuilder *builder, int64_t limit)
{
    Verdict *verdict = builder->verdict;

    g_snprintf(verdict->held_limit, sizeof verdict->held_limit, "%" G_GINT64_FORMAT " B", limit);
    for (guint i = 0; i < verdict->plugins->len; i++) {
        PluginVerdict *plugin = verdict->plugins->pdata[i];
        const FindingGroup *largest = g_hash_table_lookup(builder->largest_holders, plugin);

        if (plugin->held_bytes <= limit || !largest)
            continue;

        Finding finding = {
            FINDING_OVER_HELD_LIMIT,        SEVERITY_ERROR, .stack = largest->finding.stack,
            .subject = verdict->held_limit, .detail = "",   .count = plugin->held_blocks,
            .bytes = plugin->held_bytes,    .loads = 1
        };
        list_commands(verdict->profile, largest->shares, &finding);
        if (!suppress(builder, plugin, &finding))
            add_finding(verdict, plugin, &finding);
    }
}

/* What can crash the host comes before any amount of lost memory, which could crowd it out. */
static int by_gravity(const void *a, const void *b)
{
    const Finding *one = *(Finding *const *)a, *other = *(Finding *const *)b;
    const bool one_is_heap = finding_is_heap(one->kind),
               other_is_heap = finding_is_heap(other->kind);

    if (one->severity != other->severity)
        return (int)other->severity - (int)one->severity;
    if (one_is_heap != other_is_heap)
        return one_is_heap - other_is_heap;
    if (one->kind != other->kind)
        return (int)one->kind - (int)other->kind;
    return compare_descending(one->bytes, other->bytes)
               ?: compare_descending(other->stack, one->stack);
}

static void add_blind_spots(Verdict *verdict)
{
    const BlindSpotRecord no_plugin = blind_spot_record(&(BlindSpot){ BLIND_NO_PLUGIN });
    const BlindSpotRecord cut_short = blind_spot_record(&(BlindSpot){ BLIND_CUT_SHORT });
    const GArray *all = verdict->profile->blind_spots;

    for (guint i = 0; i < all->len; i++)
        if (g_array_index(all, BlindSpotRecord, i).features & FEATURE_CHECK)
            g_array_append_val(verdict->blind_spots, g_array_index(all, BlindSpotRecord, i));
    if (!verdict->plugins->len && !verdict->blind_spots->len)
        g_array_append_val(verdict->blind_spots, no_plugin);
    if (!verdict->profile->hung_threads->len && run_was_cut_short(verdict->profile))
        g_array_append_val(verdict->blind_spots, cut_short);
}

static Verdict *build(const Profile *profile, const VerdictOptions *options, bool unselected)
{
    g_autoptr(GHashTable) plugins = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) largest_holders = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(free_group);
    const Suppressions *suppressions = options ? options->suppressions : NULL;
    g_autoptr(SuppressionMatcher) matcher =
        suppressions ? suppression_matcher_new(suppressions) : NULL;
    Verdict *verdict = g_new(Verdict, 1);
    VerdictBuilder builder = { verdict, matcher,         plugins,   places,
                               groups,  largest_holders, unselected };

    *verdict = (Verdict){ profile,
                          g_ptr_array_new_with_free_func(free_plugin),
                          g_ptr_array_new_with_free_func(free_plugin),
                          g_array_new(false, false, sizeof(BlindSpotRecord)),
                          g_array_new(false, false, sizeof(SuppressionUse)),
                          .failing = options && options->strict ? SEVERITY_WARNING : SEVERITY_ERROR,
                          .shows_passed_over = options && options->shows_passed_over,
                          .unowned = new_plugin("", "host") };
    for (guint i = 0; suppressions && i < suppressions->len; i++)
        g_array_append_vals(verdict->uses, &(SuppressionUse){ suppressions->pdata[i] }, 1);

    add_plugins(&builder);
    for (guint i = 0; i < profile->findings->len; i++) {
        const ProfileFinding *seen = &g_array_index(profile->findings, ProfileFinding, i);

        if (finding_kind_info(seen->record.kind) &&
            (bool)(seen->record.flags & FINDING_UNSELECTED) == unselected)
            add_record(&builder, seen);
    }
    for (guint i = 0; i < groups->len; i++)
        finish_group(&builder, groups->pdata[i]);
    if (options && options->limits_held && !unselected)
        apply_held_limit(&builder, options->max_held);
    for (guint i = 0; i < verdict->plugins->len; i++)
        g_ptr_array_sort(((PluginVerdict *)verdict->plugins->pdata[i])->findings, by_gravity);
    g_ptr_array_sort(verdict->unowned->findings, by_gravity);
    return verdict;
}

Verdict *verdict_new(const Profile *profile, const VerdictOptions *options)
{
    Verdict *verdict = build(profile, options, false);
    g_autoptr(Verdict) others = build(profile, options, true);

    for (guint i = others->plugins->len; i-- > 0;)
        if (((const PluginVerdict *)others->plugins->pdata[i])->counts[SEVERITY_ERROR])
            g_ptr_array_insert(verdict->hidden, 0, g_ptr_array_steal_index(others->plugins, i));
    add_blind_spots(verdict);
    return verdict;
}

void verdict_withhold(Verdict *verdict, BlindSpotId reason)
{
    const BlindSpotRecord spot = blind_spot_record(&(BlindSpot){ reason });

    g_ptr_array_set_size(verdict->plugins, 0);
    g_ptr_array_set_size(verdict->unowned->findings, 0);
    memset(verdict->counts, 0, sizeof verdict->counts);
    g_array_set_size(verdict->blind_spots, 0);
    g_array_append_val(verdict->blind_spots, spot);
}

void verdict_free(Verdict *verdict)
{
    g_ptr_array_unref(verdict->plugins);
    g_ptr_array_unref(verdict->hidden);
    free_plugin(verdict->unowned);
    g_array_unref(verdict->blind_spots);
    g_array_unref(verdict->uses);
    if (verdict->baseline) {
        g_array_unref(verdict->baseline->fixed);
        g_string_chunk_free(verdict->baseline->text);
        g_free(verdict->baseline);
    }
    g_free(verdict);
}
