/* A test case for each finding, a passing one for each plugin that has none that fails, and an
 * error for a failed host and for each blind spot that no baseline holds. */
#include <stdlib.h>

#include "report/events.h"
#include "report/text.h"
#include "report/verdict/formats.h"
#include "report/verdict/hang.h"
#include "report/verdict/wording.h"

typedef struct {
    GString *cases;
    unsigned tests, failures, errors;
} Suite;

typedef struct {
    const char *group, *name;
    const char *element; /* NULL if it passed with nothing to tell */
    const char *type, *message;
    const char *body; /* printable already */
} Case;

static char *escape(const char *raw)
{
    g_autofree char *printable = text_printable(raw);

    return g_markup_escape_text(printable, -1);
}

static void add_case(Suite *suite, const Case *test)
{
    g_autofree char *group = escape(test->group);
    g_autofree char *name = escape(test->name);
    g_autofree char *type = escape(test->type ?: "");
    g_autofree char *message = escape(test->message ?: "");
    g_autofree char *body = g_markup_escape_text(test->body ?: "", -1);

    suite->tests++;
    g_string_append_printf(suite->cases, "    <testcase classname=\"%s\" name=\"%s\">", group,
                           name);
    if (test->message)
        g_string_append_printf(suite->cases, "<%s type=\"%s\" message=\"%s\">%s</%s>",
                               test->element, type, message, body, test->element);
    else if (test->element)
        g_string_append_printf(suite->cases, "<%s>%s</%s>", test->element, body, test->element);
    g_string_append(suite->cases, "</testcase>\n");
}

static void add_finding(Suite *suite, const Verdict *verdict, const PluginVerdict *plugin,
                        guint index)
{
    const Finding *finding = plugin->findings->pdata[index];
    const char *kind = finding_kind_name(finding->kind);
    const bool fails = finding_fails(verdict, finding);
    g_auto(Wording) wording = wording_of(verdict, plugin, finding);
    g_autofree char *name = g_strdup_printf("%u. %s: %s", index + 1, kind, wording.message);
    char *body = NULL;
    size_t size;
    FILE *stream = open_memstream(&body, &size);

    if (stream) {
        finding_print(verdict, plugin, finding, &(Terminal){ stream });
        (void)fclose(stream);
    }
    suite->failures += fails;
    add_case(suite, &(Case){ plugin->name, name, fails ? "failure" : "system-out", kind,
                             fails ? wording.message : NULL, body });
    free(body);
}

static void add_error(Suite *suite, const char *name, const char *message)
{
    suite->errors++;
    add_case(suite, &(Case){ "plugprof", name, "error", name, message });
}

static void add_host_failure(Suite *suite, const Profile *profile, const char *failure)
{
    char *threads = NULL;
    size_t size;
    FILE *stream = open_memstream(&threads, &size);

    if (stream) {
        hang_print(profile, &(Terminal){ stream });
        (void)fclose(stream);
    }
    suite->errors++;
    add_case(suite, &(Case){ "plugprof", "host", "error", "host", failure, threads });
    free(threads);
}

void verdict_write_junit(const Verdict *verdict, const char *failure, FILE *out)
{
    g_autoptr(GString) cases = g_string_new(NULL);
    Suite suite = { cases };

    for (guint i = 0; i < verdict->plugins->len; i++) {
        const PluginVerdict *plugin = verdict->plugins->pdata[i];
        const unsigned failures_before = suite.failures;

        for (guint index = 0; index < plugin->findings->len; index++)
            add_finding(&suite, verdict, plugin, index);
        if (suite.failures == failures_before)
            add_case(&suite, &(Case){ plugin->name, "has no errors" });
    }
    if (failure)
        add_host_failure(&suite, verdict->profile, failure);
    for (guint i = 0; i < verdict->blind_spots->len; i++) {
        const BlindSpotRecord *spot = &g_array_index(verdict->blind_spots, BlindSpotRecord, i);
        g_autofree char *message = describe_blind_spot(spot);
        g_autofree char *printable = text_printable(message);

        if (i < verdict_new_blind_spots(verdict))
            add_error(&suite, spot->kind, message);
        else
            add_case(&suite, &(Case){ "plugprof", spot->kind, "system-out", .body = printable });
    }

    g_autofree char *counts = g_strdup_printf("tests=\"%u\" failures=\"%u\" errors=\"%u\"",
                                              suite.tests, suite.failures, suite.errors);
    (void)fprintf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n"
                  "  <testsuite name=\"plugprof\" %s>\n%s  </testsuite>\n</testsuites>\n",
                  counts, counts, cases->str);
}
