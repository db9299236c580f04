/* A verdict as SARIF 2.1.0: a rule for each kind, a result for each finding, and a notification for
 * a failed host and for each blind spot. */
#include <stdlib.h>
#include <string.h>

#include "report/events.h"
#include "report/text.h"
#include "report/verdict/formats.h"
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
static json_t *json_of_message(const char *raw)
{
    g_autofree char *printable = text_printable(raw);
    g_autoptr(GString) text = g_string_new(printable);

    g_string_replace(text, "{", "{{", 0);
    g_string_replace(text, "}", "}}", 0);
    g_string_replace(text, "](", "] (", 0);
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

static json_t *json_of_place(const Log *log, const char *path, uint32_t line)
{
    return json_pack("{so so*}", "artifactLocation", json_of_artifact(log, path), "region",
                     line ? json_pack("{sI}", "startLine", (json_int_t)line) : NULL);
}

typedef struct {
    const Log *log;
    json_t *frames;
} SarifStack;

static void add_frame(const ProfileCall *call, void *data)
{
    const SarifStack *stack = data;
    const ProfileModule *module = profile_module(stack->log->verdict->profile, call->module);
    json_t *place = *call->file ? json_of_place(stack->log, call->file, call->line) : NULL;

    json_array_append_new(stack->frames,
                          json_pack("{s{so* s[{so ss}]} so*}", "location", "physicalLocation",
                                    place, "logicalLocations", "fullyQualifiedName",
                                    json_of_text(call->function), "kind", "function", "module",
                                    call->module ? json_of_text(module->name) : NULL));
}

static void add_stack(const Log *log, json_t *stacks, FindingStackRecord labelled)
{
    if (!labelled.stack)
        return;

    SarifStack stack = { log, json_array() };
    g_autofree char *title = g_strconcat(labelled.label, " at", NULL);
    stack_foreach_own_call(log->verdict->profile, labelled.stack, add_frame, &stack);
    json_array_append_new(
        stacks, json_pack("{so so}", "message", json_of_message(title), "frames", stack.frames));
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
    json_array_append_new(log->rules,
                          json_pack("{ss s{ss++}}", "id", kind, "shortDescription", "text",
                                    "A plugin has a finding of the kind '", kind, "'."));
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
    json_t *stacks = json_array();

    add_stack(log, stacks, (FindingStackRecord){ finding->stack, wording.label });
    for (guint i = 0; i < wording.stacks->len; i++)
        add_stack(log, stacks, g_array_index(wording.stacks, FindingStackRecord, i));
    return json_pack("{ss sI ss so s[{so}] so so s{so sI sI sI}}", "ruleId", kind, "ruleIndex",
                     rule_index(log, kind), "level", severity_name(finding->severity), "message",
                     json_of_message(text), "locations", "physicalLocation",
                     json_of_place(log, place.file ?: plugin->path, place.line), "stacks", stacks,
                     "partialFingerprints", json_of_fingerprints(log, plugin, finding),
                     "properties", "plugin", json_of_text(plugin->name), "count",
                     (json_int_t)finding->count, "bytes", (json_int_t)finding->bytes, "loads",
                     (json_int_t)finding->loads);
}

static void add_notification(json_t *list, const char *text)
{
    json_array_append_new(list,
                          json_pack("{ss so}", "level", "error", "message", json_of_message(text)));
}

static json_t *json_of_invocation(const Verdict *verdict, const char *failure)
{
    json_t *notifications = json_array();

    if (failure)
        add_notification(notifications, failure);
    for (guint i = 0; i < verdict->blind_spots->len; i++) {
        g_autofree char *text =
            describe_blind_spot(&g_array_index(verdict->blind_spots, BlindSpotRecord, i));

        add_notification(notifications, text);
    }
    return json_pack("{sb so}", "executionSuccessful", !json_array_size(notifications),
                     "toolExecutionNotifications", notifications);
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
    json_t *results = json_array();

    for (guint i = 0; i < verdict->plugins->len; i++) {
        const PluginVerdict *plugin = verdict->plugins->pdata[i];

        for (guint index = 0; index < plugin->findings->len; index++)
            json_array_append_new(results,
                                  json_of_result(&log, plugin, plugin->findings->pdata[index]));
    }

    json_t *tool = json_pack("{s{ss ss so}}", "driver", "name", "plugprof", "version",
                             PLUGPROF_VERSION, "rules", log.rules);
    json_t *run = json_pack("{so s[o] s{s{ss+}} so}", "tool", tool, "invocations",
                            json_of_invocation(verdict, failure), "originalUriBaseIds", ROOT_ID,
                            "uri", "file://", root_uri, "results", results);
    g_autoptr(json_t) file =
        json_pack("{ss ss s[o]}", "$schema", SCHEMA, "version", "2.1.0", "runs", run);
    (void)json_dumpf(file, out, JSON_INDENT(1));
    (void)fputc('\n', out);
}
