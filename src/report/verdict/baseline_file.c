/* Reads a baseline, and checks each member that the comparison uses. */
#include <errno.h>

#include "report/verdict/baseline.h"
#include "report/verdict/wording.h"

#define REMEDY "Correct that, or write the file again with `plugprof check --json`"

typedef struct MemberRule MemberRule;

struct MemberRule {
    const char *name;
    bool (*is_valid)(const json_t *value); /* `value` is NULL for a missing member */
    const char *expected;
    const MemberRule *elements; /* for a list of objects; ended by a rule without a name */
};

static bool is_list(const json_t *value)
{
    return json_is_array(value);
}

static bool is_list_or_missing(const json_t *value)
{
    return !value || json_is_array(value);
}

static bool is_text(const json_t *value)
{
    return json_is_string(value);
}

static bool is_text_or_missing(const json_t *value)
{
    return !value || json_is_string(value);
}

static bool is_count(const json_t *value)
{
    return json_is_number(value) && json_number_value(value) >= 0;
}

static bool is_amount(const json_t *value)
{
    return json_is_null(value) || is_count(value);
}

static bool is_positive(const json_t *value)
{
    return json_number_value(value) >= 1;
}

static bool is_one(const json_t *value)
{
    return json_number_value(value) == 1;
}

static bool is_kind(const json_t *value)
{
    for (uint32_t kind = 0; kind < FINDING_KIND_LIMIT; kind++)
        if (finding_kind_info(kind) &&
            !g_strcmp0(json_string_value(value), finding_kind_name(kind)))
            return true;
    return false;
}

static bool is_severity(const json_t *value)
{
    for (Severity severity = 0; severity < SEVERITY_COUNT; severity++)
        if (!g_strcmp0(json_string_value(value), severity_name(severity)))
            return true;
    return false;
}

#define AMOUNT is_amount, "a number from 0 up, or null for any amount"

static const MemberRule frame_rules[] = {
    { "function", is_text, "a string" },
    { "module", is_text, "a string" },
    { NULL },
};
static const MemberRule stack_rules[] = { { "frames", is_list, "a list", frame_rules }, { NULL } };
static const MemberRule finding_rules[] = {
    { "kind", is_kind, "a kind of finding, such as \"heap\"" },
    { "severity", is_severity, "\"error\", \"warning\" or \"note\"" },
    { "count", AMOUNT },
    { "bytes", AMOUNT },
    { "loads", is_positive, "a number from 1 up" },
    { "detail", is_text_or_missing, "a string" },
    { "stack", is_list, "a list", frame_rules },
    { "stacks", is_list_or_missing, "a list", stack_rules },
    { NULL },
};
static const MemberRule plugin_rules[] = {
    { "path", is_text, "a string" },
    { "findings", is_list, "a list", finding_rules },
    { "loads", is_count, "a number from 0 up" },
    { NULL },
};
static const MemberRule blind_spot_rules[] = {
    { "kind", is_text, "a string" },
    { "message", is_text, "a string" },
    { "count", AMOUNT },
    { NULL },
};
static const MemberRule verdict_rules[] = {
    { "version", is_one, "1" },
    { "plugins", is_list, "a list", plugin_rules },
    { "blind_spots", is_list_or_missing, "a list", blind_spot_rules },
    { NULL },
};

static char *describe_value(const json_t *value)
{
    if (!value)
        return g_strdup("missing");
    if (json_is_object(value) || json_is_array(value))
        return g_strdup(json_is_object(value) ? "an object" : "a list");

    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    return g_strndup(text, 60);
}

/* The first fault, which begins with its member as jq names it; or NULL. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the rules */
static char *find_fault(const json_t *object, const MemberRule *rules)
{
    for (const MemberRule *rule = rules; rule->name; rule++) {
        const json_t *value = json_object_get(object, rule->name);

        if (!rule->is_valid(value)) {
            g_autofree char *found = describe_value(value);

            return g_strdup_printf(".%s is %s, and must be %s", rule->name, found, rule->expected);
        }
        for (size_t i = 0; rule->elements && i < json_array_size(value); i++) {
            g_autofree char *fault = find_fault(json_array_get(value, i), rule->elements);

            if (fault)
                return g_strdup_printf(".%s[%zu]%s", rule->name, i, fault);
        }
    }
    return NULL;
}

/* JSON cannot begin with the first byte of the mark, so nothing valid is lost. */
static void skip_byte_order_mark(FILE *file)
{
    const int first = getc(file);

    if (first != 0xef || getc(file) != 0xbb || getc(file) != 0xbf)
        (void)ungetc(first, file);
}

static json_t *parse(const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    json_error_t fault = { 0 };
    json_t *json = NULL;

    if (file) {
        skip_byte_order_mark(file);
        json = json_loadf(file, JSON_REJECT_DUPLICATES, &fault);
    }
    if (!file || (!json && ferror(file)))
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "cannot read the baseline %s: %s. Check the path. To make a baseline, run once "
                    "with --json in place of --baseline",
                    path, g_strerror(errno));
    else if (!json)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "%s:%d:%d: the baseline is not JSON in UTF-8: %s. " REMEDY, path, fault.line,
                    fault.column, fault.text);
    if (file)
        (void)fclose(file);
    return json;
}

json_t *baseline_read(const char *path, GError **error)
{
    g_autoptr(json_t) json = parse(path, error);
    g_autofree char *fault = json ? find_fault(json, verdict_rules) : NULL;

    if (!fault)
        return g_steal_pointer(&json);
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s is not a verdict: %s. " REMEDY, path,
                fault);
    return NULL;
}
