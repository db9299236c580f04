#include "report/events.h"
#include "report/text.h"
#include "report/verdict/formats.h"
#include "report/verdict/hang.h"
#include "report/verdict/place.h"
#include "report/verdict/wording.h"

static json_t *json_of_stacks(const Profile *profile, const GArray *stacks)
{
    json_t *all = json_array();

    for (guint i = 0; i < stacks->len; i++) {
        const FindingStackRecord *one = &g_array_index(stacks, FindingStackRecord, i);

        json_array_append_new(all, json_pack("{so so}", "label", json_of_text(one->label), "frames",
                                             json_of_stack(profile, one->stack)));
    }
    return all;
}

json_t *json_of_commands(const Finding *finding)
{
    json_t *commands = json_array();

    for (unsigned i = 0; i < MIN(finding->command_count, FINDING_COMMANDS); i++)
        json_array_append_new(commands, json_of_text(finding->commands[i]));
    return commands;
}

json_t *json_of_finding(const Verdict *verdict, const PluginVerdict *plugin, const Finding *finding)
{
    g_auto(Wording) wording = wording_of(verdict, plugin, finding);
    json_t *notes = json_array();

    for (guint i = 0; i < wording.notes->len; i++)
        json_array_append_new(notes, json_of_text(wording.notes->pdata[i]));

    json_t *json =
        json_pack("{ss ss sI sI sb sI sI sI so so ss so}", "kind", finding_kind_name(finding->kind),
                  "severity", severity_name(finding->severity), "count", (json_int_t)finding->count,
                  "bytes", (json_int_t)finding->bytes, "every_load", finding->every_load, "loads",
                  (json_int_t)finding->loads, "indirect_count", (json_int_t)finding->indirect_count,
                  "indirect_bytes", (json_int_t)finding->indirect_bytes, "message",
                  json_of_text(wording.message), "notes", notes, "help", wording.help, "stack",
                  json_of_stack(verdict->profile, finding->stack));
    const FindingPlace line = finding_place(verdict->profile, finding);
    g_autofree char *place = line.file ? text_place(line.file, line.line) : NULL;

    json_object_set_new(json, "label", json_of_text(wording.label ?: ""));
    json_object_set_new(json, "place", place ? json_of_text(place) : json_null());
    json_object_set_new(
        json, "detail",
        json_of_text(finding_kind_info(finding->kind)->splits_by_detail ? finding->detail : ""));
    json_object_set_new(json, "commands", json_of_commands(finding));
    json_object_set_new(json, "command_count", json_integer(finding->command_count));
    if (verdict->baseline)
        json_object_set_new(json, "known", json_boolean(finding->is_known));
    if (finding->exemption)
        json_object_set_new(json, "passed_over",
                            json_string(exemption_info(finding->exemption)->name));
    if (finding->address)
        json_object_set_new(json, "address",
                            json_sprintf("0x%" G_GINT64_MODIFIER "x", finding->address));
    if (wording.stacks->len)
        json_object_set_new(json, "stacks", json_of_stacks(verdict->profile, wording.stacks));
    if (finding->other_stack) {
        const char *label = g_array_index(wording.stacks, FindingStackRecord, 0).label;

        json_object_set_new(json, "other_label", json_string(label));
        json_object_set_new(json, "other_stack",
                            json_of_stack(verdict->profile, finding->other_stack));
    }
    return json;
}

static json_t *json_of_plugin(const Verdict *verdict, const PluginVerdict *plugin)
{
    json_t *findings = json_array(), *by_load = json_array();

    for (guint i = 0; i < plugin->lost_by_load->len; i++)
        json_array_append_new(by_load,
                              json_integer(g_array_index(plugin->lost_by_load, int64_t, i)));
    for (guint i = 0; i < plugin->findings->len; i++)
        json_array_append_new(findings,
                              json_of_finding(verdict, plugin, plugin->findings->pdata[i]));
    return json_pack("{so sI sI sI sI sI sI so so}", "path", json_of_text(plugin->path), "loads",
                     (json_int_t)plugin->loads, "unloads", (json_int_t)plugin->unloads,
                     "lost_bytes", (json_int_t)plugin->lost_bytes, "lost_blocks",
                     (json_int_t)plugin->lost_blocks, "held_bytes", (json_int_t)plugin->held_bytes,
                     "held_blocks", (json_int_t)plugin->held_blocks, "lost_by_load", by_load,
                     "findings", findings);
}

static json_t *json_of_use(const SuppressionUse *use)
{
    return json_pack("{so so sI sI sI sI}", "name", json_of_text(use->suppression->name), "file",
                     json_of_text(use->suppression->file), "line",
                     (json_int_t)use->suppression->line, "findings", (json_int_t)use->findings,
                     "count", (json_int_t)use->count, "bytes", (json_int_t)use->bytes);
}

static json_t *json_of_hidden(const GPtrArray *plugins)
{
    json_t *all = json_array();

    for (guint i = 0; i < plugins->len; i++) {
        const PluginVerdict *plugin = plugins->pdata[i];

        json_array_append_new(all, json_pack("{so sI sI}", "path", json_of_text(plugin->path),
                                             "errors", (json_int_t)plugin->counts[SEVERITY_ERROR],
                                             "lost_bytes", (json_int_t)plugin->lost_bytes));
    }
    return all;
}

static json_t *json_of_passed_over(const Verdict *verdict)
{
    json_t *all = json_array();

    for (FindingExemption exemption = EXEMPTION_NONE + 1; exemption < EXEMPTION_COUNT;
         exemption++) {
        const ExemptionInfo *info = exemption_info(exemption);
        const PassedOver total = verdict_passed_over(verdict, exemption);

        if (total.findings)
            json_array_append_new(all,
                                  json_pack("{ss ss sI sI}", "reason", info->name, "summary",
                                            info->summary, "findings", (json_int_t)total.findings,
                                            "bytes", (json_int_t)total.bytes));
    }
    return all;
}

static void add_baseline(json_t *json, const Verdict *verdict)
{
    const BaselineOutcome *outcome = verdict->baseline;
    json_t *all_fixed = json_array();

    for (guint i = 0; i < verdict->blind_spots->len; i++)
        json_object_set_new(json_array_get(json_object_get(json, "blind_spots"), i), "known",
                            json_boolean(i >= verdict_new_blind_spots(verdict)));
    for (guint i = 0; i < outcome->fixed->len; i++) {
        const FixedFinding *fixed = &g_array_index(outcome->fixed, FixedFinding, i);

        json_array_append_new(all_fixed,
                              json_pack("{so ss so so}", "plugin", json_of_text(fixed->plugin),
                                        "kind", fixed->kind, "place",
                                        *fixed->place ? json_of_text(fixed->place) : json_null(),
                                        "message", json_of_text(fixed->message)));
    }
    json_object_set_new(json, "baseline",
                        json_pack("{so sI so sI}", "file", json_of_text(outcome->file), "known",
                                  (json_int_t)outcome->known, "fixed", all_fixed, "unchecked",
                                  (json_int_t)outcome->unchecked));
}

json_t *json_of_verdict(const Verdict *verdict)
{
    json_t *plugins = json_array(), *uses = json_array();

    for (guint i = 0; i < verdict->plugins->len; i++)
        json_array_append_new(plugins, json_of_plugin(verdict, verdict->plugins->pdata[i]));
    for (guint i = 0; i < verdict->uses->len; i++)
        json_array_append_new(uses, json_of_use(&g_array_index(verdict->uses, SuppressionUse, i)));

    json_t *json = json_pack(
        "{si sb so sI sI so so so so so ss*}", "version", 1, "complete", !verdict->blind_spots->len,
        "blind_spots", json_of_blind_spots(verdict->blind_spots), "errors",
        (json_int_t)verdict->counts[SEVERITY_ERROR], "warnings",
        (json_int_t)verdict->counts[SEVERITY_WARNING], "plugins", plugins, "suppressions", uses,
        "allocators", json_of_allocators(verdict->profile), "hidden_plugins",
        json_of_hidden(verdict->hidden), "passed_over", json_of_passed_over(verdict), "death",
        describe_death(verdict->profile));
    json_object_set_new(json, "without_plugin", json_of_unowned(verdict));
    if (verdict->profile->hung_threads->len)
        json_object_set_new(json, "hang", json_of_hang(verdict->profile));
    if (verdict->baseline)
        add_baseline(json, verdict);
    return json;
}
