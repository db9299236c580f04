/* A verdict as SARIF 2.1.0: a rule for each kind, a result for each finding, and a notification for
 * a failed host and for each blind spot. GitHub reads only part of the standard, so stacks and
 * fingerprints are also given in the forms that it knows. */
#include <stdlib.h>
#include <string.h>

#include "report/events.h"
#include "report/text.h"
#include "report/verdict/formats.h"
#include "report/verdict/identity.h"
#include "report/verdict/place.h"
#include "report/verdict/wording.h"

#define SCHEMA \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT_ID "SRCROOT"

typedef struct {
    const Verdict *verdict;
    const char *root; /* resolved, and ending in a slash */
    json_t *rules;
    GHashTable *artifacts; /* path -> json_t */
} Log;

/* In SARIF's plain text, braces mark a placeholder and "[text](target)" a link. */
static GString *escape(const char *raw)
{
    g_autofree char *printable = text_printable(raw);
    GString *text = g_string_new(printable);

    g_string_replace(text, "{", "{{", 0);
    g_string_replace(text, "}", "}}", 0);
    g_string_replace(text, "](", "] (", 0);
    return text;
}

static json_t *json_of_message(const char *raw)
{
    g_autoptr(GString) text = escape(raw);

    return json_pack("{ss}", "text", text->str);
}

/* The path without links, or at least without "..", if the file is not on this machine. */
static char *resolve(const char *path, const char *root)
{
    g_autofree char *absolute = g_build_filename(g_path_is_absolute(path) ? "" : root, path, NULL);

    return realpath(absolute, NULL) ?: g_canonicalize_filename(absolute, NULL);
}

static json_t *json_of_artifact(const Log *log, const char *path)
{
    json_t *artifact = g_hash_table_lookup(log->artifacts, path);
    if (artifact)
        return json_incref(artifact);

    g_autofree char *resolved = resolve(path, log->root);
    const bool is_inside = g_str_has_prefix(resolved, log->root);
    g_autofree char *escaped =
        g_uri_escape_string(resolved + (is_inside ? strlen(log->root) : 0), "/", false);

    artifact = is_inside ? json_pack("{ss ss}", "uri", escaped, "uriBaseId", ROOT_ID)
                         : json_pack("{ss+}", "uri", "file://", escaped);
    g_hash_table_insert(log->artifacts, (char *)path, artifact);
    return json_incref(artifact);
}

/* GitHub requires a line, even of a library. */
static json_t *json_of_place(const Log *log, const char *path, uint32_t line)
{
    return json_pack("{so s{sI}}", "artifactLocation", json_of_artifact(log, path), "region",
                     "startLine", (json_int_t)MAX(line, 1));
}

typedef struct {
    const Log *log;
    json_t *frames; /* leaf first */
    json_t *steps;  /* of a code flow: the frames that have a source, root first */
} SarifStack;

static void add_frame(const ProfileCall *call, void *data)
{
    const SarifStack *stack = data;
    const ProfileModule *module = profile_module(stack->log->verdict->profile, call->module);
    json_t *place = *call->file ? json_of_place(stack->log, call->file, call->line) : NULL;

    if (place)
        json_array_insert_new(stack->steps, 0,
                              json_pack("{s{sO so}}", "location", "physicalLocation", place,
                                        "message", json_of_message(call->function)));
    json_array_append_new(stack->frames,
                          json_pack("{s{so* s[{so ss}]} so*}", "location", "physicalLocation",
                                    place, "logicalLocations", "fullyQualifiedName",
                                    json_of_text(call->function), "kind", "function", "module",
                                    call->module ? json_of_text(module->name) : NULL));
}

static void append_to(json_t *object, const char *list, json_t *value)
{
    if (!json_object_get(object, list))
        json_object_set_new(object, list, json_array());
    json_array_append_new(json_object_get(object, list), value);
}

static void add_stack(const Log *log, json_t *result, FindingStackRecord labelled)
{
    if (!labelled.stack)
        return;

    g_autoptr(json_t) steps = json_array();
    SarifStack stack = { log, json_array(), steps };
    g_autofree char *title = g_strconcat(labelled.label, " at", NULL);

    stack_foreach_own_call(log->verdict->profile, labelled.stack, add_frame, &stack);
    append_to(result, "stacks",
              json_pack("{so so}", "message", json_of_message(title), "frames", stack.frames));
    if (json_array_size(steps))
        append_to(result, "codeFlows",
                  json_pack("{so s[{sO}]}", "message", json_of_message(title), "threadFlows",
                            "locations", steps));
}

/* GitHub shows a related location only where the message links to it. */
static void add_related(const Log *log, json_t *result, FindingStackRecord labelled,
                        GString *message)
{
    const FindingPlace place =
        finding_place(log->verdict->profile, &(Finding){ .stack = labelled.stack });
    if (!place.file)
        return;

    const size_t id = json_array_size(json_object_get(result, "relatedLocations")) + 1;
    g_autoptr(GString) label = escape(labelled.label);

    append_to(result, "relatedLocations",
              json_pack("{sI so so}", "id", (json_int_t)id, "physicalLocation",
                        json_of_place(log, place.file, place.line), "message",
                        json_of_message(labelled.label)));
    g_string_append_printf(message, " Related: %s [here](%zu).", label->str, id);
}

static void hash_call(const ProfileCall *call, void *checksum)
{
    g_checksum_update(checksum, (const guchar *)call->function, (gssize)strlen(call->function) + 1);
}

/* Lets a reviewer's tool follow a finding across commits, so it leaves out lines and amounts. */
static json_t *json_of_fingerprints(const Log *log, const PluginVerdict *plugin,
                                    const Finding *finding)
{
    g_autofree char *what = g_strdup_printf("%s %d", plugin->name, finding->kind);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(checksum, (const guchar *)what, (gssize)strlen(what) + 1);
    stack_foreach_own_call(log->verdict->profile, finding->stack, hash_call, checksum);
    return json_pack("{ss}", "functions/v1", g_checksum_get_string(checksum));
}

/* A result, and what decides its fingerprint for GitHub. */
typedef struct {
    char hash[17];
    uint32_t line;
    json_t *result;
} Alert;

static Alert alert_of(const Log *log, const PluginVerdict *plugin, const Finding *finding,
                      json_t *result)
{
    g_autoptr(json_t) json = json_of_finding(log->verdict, plugin, finding);
    g_autofree char *path = text_printable(plugin->path);
    g_auto(Identity) identity = identity_of(path, json);
    g_autoptr(GString) text = g_string_new(NULL);
    Alert alert = { .line = finding_place(log->verdict->profile, finding).line, result };

    g_string_printf(text, "%s\n%s\n%s", identity.plugin, identity.kind, identity.detail);
    for (guint i = 0; i < identity.functions->len; i++)
        g_string_append_printf(text, "\n%s", (const char *)identity.functions->pdata[i]);

    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
    g_strlcpy(alert.hash, hash, sizeof alert.hash);
    return alert;
}

static int by_hash_and_line(const void *a, const void *b)
{
    const Alert *one = a, *other = b;

    return strcmp(one->hash, other->hash) ?: compare_descending(other->line, one->line);
}

/* GitHub makes one alert of equal fingerprints, so those of one function are numbered by line. */
static void add_line_hashes(GArray *alerts)
{
    unsigned number = 0;

    g_array_sort(alerts, by_hash_and_line);
    for (guint i = 0; i < alerts->len; i++) {
        const Alert *alert = &g_array_index(alerts, Alert, i);

        number = i && g_str_equal(alert[-1].hash, alert->hash) ? number + 1 : 1;
        json_object_set_new(json_object_get(alert->result, "partialFingerprints"),
                            "primaryLocationLineHash", json_sprintf("%s:%u", alert->hash, number));
    }
}

/* Several rows may share a name, and their remedies differ. So the remedy is in the result. */
static json_t *json_of_rule(const char *kind)
{
    return json_pack(
        "{ss s{ss++} s{ss++} s{ss++}}", "id", kind, "shortDescription", "text",
        "A plugin has a finding of the kind '", kind, "'.", "fullDescription", "text",
        "plugprof ran the plugin in its host, and found a fault of the kind '", kind, "' there.",
        "help", "text",
        "The message gives the remedy, and the paths give the calls that led there. To accept the "
        "finding, put it in a baseline, or suppress it with '",
        kind, ":FUNCTION'.");
}

/* Adds the rule when it is first used. */
static json_int_t rule_index(const Log *log, const char *kind)
{
    size_t index;
    json_t *rule;

    json_array_foreach(log->rules, index, rule)
    {
        if (strcmp(json_string_value(json_object_get(rule, "id")), kind) == 0)
            return (json_int_t)index;
    }
    json_array_append_new(log->rules, json_of_rule(kind));
    return (json_int_t)index;
}

static char *describe_finding(const PluginVerdict *plugin, const Finding *finding,
                              const Wording *wording)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%s: %s.", plugin->name, wording->message);
    for (guint i = 0; i < wording->notes->len; i++)
        g_string_append_printf(text, " Note: %s.", (const char *)wording->notes->pdata[i]);
    if (finding->severity != SEVERITY_NOTE)
        g_string_append_printf(text, " Help: %s.", wording->help);
    return g_string_free(text, false);
}

static json_t *json_of_result(const Log *log, const PluginVerdict *plugin, const Finding *finding)
{
    const char *kind = finding_kind_name(finding->kind);
    const FindingPlace place = finding_place(log->verdict->profile, finding);
    g_auto(Wording) wording = wording_of(log->verdict, plugin, finding);
    g_autofree char *text = describe_finding(plugin, finding, &wording);
    g_autoptr(GString) message = escape(text);
    json_t *result = json_pack(
        "{ss sI ss s{} s[{so}] so s{so sI sI sI so}}", "ruleId", kind, "ruleIndex",
        rule_index(log, kind), "level", severity_name(finding->severity), "message", "locations",
        "physicalLocation", json_of_place(log, place.file ?: plugin->path, place.line),
        "partialFingerprints", json_of_fingerprints(log, plugin, finding), "properties", "plugin",
        json_of_text(plugin->name), "count", (json_int_t)finding->count, "bytes",
        (json_int_t)finding->bytes, "loads", (json_int_t)finding->loads, "commands",
        json_of_commands(finding));

    add_stack(log, result, (FindingStackRecord){ finding->stack, wording.label });
    for (guint i = 0; i < wording.stacks->len; i++) {
        const FindingStackRecord other = g_array_index(wording.stacks, FindingStackRecord, i);

        add_stack(log, result, other);
        add_related(log, result, other, message);
    }
    json_object_set_new(json_object_get(result, "message"), "text", json_string(message->str));
    if (log->verdict->baseline)
        json_object_set_new(result, "baselineState",
                            json_string(finding->is_known ? "unchanged"
                                        : finding->change ? "updated"
                                                          : "new"));
    return result;
}

static void add_notification(json_t *list, const char *level, const char *text)
{
    json_array_append_new(list,
                          json_pack("{ss so}", "level", level, "message", json_of_message(text)));
}

/* GitHub discards the log of an unsuccessful run, and keeps the alerts that it has. That is right
 * for a run that has no results because it failed, and would hide the findings of any other. */
static json_t *json_of_invocation(const Verdict *verdict, const char *failure, bool has_results)
{
    const bool is_successful = has_results || (!failure && verdict->plugins->len);
    const char *level = is_successful ? "warning" : "error";
    json_t *notifications = json_array();

    if (failure)
        add_notification(notifications, level, failure);
    for (guint i = 0; i < verdict->blind_spots->len; i++) {
        g_autofree char *text =
            describe_blind_spot(&g_array_index(verdict->blind_spots, BlindSpotRecord, i));

        add_notification(notifications, level, text);
    }
    return json_pack("{sb so}", "executionSuccessful", is_successful, "toolExecutionNotifications",
                     notifications);
}

static void release_json(void *json)
{
    json_decref(json);
}

void verdict_write_sarif(const Verdict *verdict, const char *failure, const char *source_root,
                         FILE *out)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *resolved = resolve(source_root, here);
    g_autofree char *root = g_build_path("/", resolved, "/", NULL);
    g_autofree char *root_uri = g_uri_escape_string(root, "/", false);
    g_autoptr(GHashTable) artifacts =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, release_json);
    const Log log = { verdict, root, json_array(), artifacts };
    g_autoptr(GArray) alerts = g_array_new(false, false, sizeof(Alert));
    json_t *results = json_array();

    for (guint i = 0; i < verdict->plugins->len; i++) {
        const PluginVerdict *plugin = verdict->plugins->pdata[i];

        for (guint index = 0; index < plugin->findings->len; index++) {
            const Finding *finding = plugin->findings->pdata[index];
            const Alert alert =
                alert_of(&log, plugin, finding, json_of_result(&log, plugin, finding));

            json_array_append_new(results, alert.result);
            g_array_append_val(alerts, alert);
        }
    }
    add_line_hashes(alerts);

    json_t *tool = json_pack("{s{ss ss so}}", "driver", "name", "plugprof", "version",
                             PLUGPROF_VERSION, "rules", log.rules);
    json_t *run = json_pack("{so s[o] s{s{ss+}} so}", "tool", tool, "invocations",
                            json_of_invocation(verdict, failure, alerts->len), "originalUriBaseIds",
                            ROOT_ID, "uri", "file://", root_uri, "results", results);
    g_autoptr(json_t) file =
        json_pack("{ss ss s[o]}", "$schema", SCHEMA, "version", "2.1.0", "runs", run);
    (void)json_dumpf(file, out, JSON_INDENT(1));
    (void)fputc('\n', out);
}
