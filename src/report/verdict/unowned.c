/* The memory that is lost or grows with no plugin on its stack, as text and as JSON. */
#include "report/text.h"
#include "report/verdict/formats.h"
#include "report/verdict/wording.h"

enum { PLACES_SHOWN = 2, CALLS_SHOWN = 4, LINE_WIDTH = 160 };

typedef struct {
    int64_t bytes, blocks;
} Total;

static Total total_of(const Verdict *verdict, FindingKind kind)
{
    Total total = { 0 };

    for (guint i = 0; i < verdict->unowned->findings->len; i++) {
        const Finding *finding = verdict->unowned->findings->pdata[i];

        if (finding->kind == kind)
            total = (Total){ total.bytes + finding->bytes, total.blocks + finding->count };
    }
    return total;
}

static char *summarise(const Verdict *verdict)
{
    const Total lost = total_of(verdict, FINDING_HOST_LOST);
    const Total growing = total_of(verdict, FINDING_HOST_GROWING);
    g_autofree char *lost_bytes = wording_bytes(lost.bytes);
    g_autofree char *blocks = wording_count(lost.blocks, "block");
    g_autofree char *growing_bytes = wording_bytes(growing.bytes);
    GString *text = g_string_new(NULL);

    if (lost.blocks)
        g_string_append_printf(text, "%s in %s lost", lost_bytes, blocks);
    if (growing.blocks)
        g_string_append_printf(text, "%s%s still growing", lost.blocks ? ", and " : "",
                               growing_bytes);
    return g_string_free(text, false);
}

static void add_name(const ProfileCall *call, void *data)
{
    GPtrArray *names = data;

    if (names->len < CALLS_SHOWN)
        g_ptr_array_add(names, g_strdup(call->function));
}

static void print_place(const Verdict *verdict, const Finding *finding, const Terminal *terminal)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    profile_foreach_call(verdict->profile, finding->stack, add_name, names);
    g_ptr_array_add(names, NULL);

    g_autofree char *bytes = wording_bytes(finding->bytes);
    g_autofree char *calls = g_strjoinv(" < ", (char **)names->pdata);
    g_autofree char *fitted = text_fit(calls, LINE_WIDTH, false);
    terminal_say(&(Terminal){ terminal->out, 0, terminal->has_colour }, STYLE_FAINT,
                 "  %s %s at %s", bytes, finding->kind == FINDING_HOST_LOST ? "lost" : "growing",
                 fitted);
}

void unowned_print(const Verdict *verdict, const Terminal *terminal)
{
    const GPtrArray *findings = verdict->unowned->findings;
    g_autofree char *summary = summarise(verdict);
    unsigned shown[FINDING_KIND_LIMIT] = { 0 };

    if (!findings->len)
        return;
    terminal_say(terminal, STYLE_FAINT, "allocated with no plugin on the stack: %s%s", summary,
                 verdict->shows_passed_over ? "" : "; --show-passed-over has the stacks");
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];

        if (verdict->shows_passed_over)
            finding_print(verdict, verdict->unowned, finding, terminal);
        else if (finding->stack && shown[finding->kind]++ < PLACES_SHOWN)
            print_place(verdict, finding, terminal);
    }
}

json_t *json_of_unowned(const Verdict *verdict)
{
    const Total lost = total_of(verdict, FINDING_HOST_LOST);
    json_t *findings = json_array();

    for (guint i = 0; i < verdict->unowned->findings->len; i++)
        json_array_append_new(findings, json_of_finding(verdict, verdict->unowned,
                                                        verdict->unowned->findings->pdata[i]));
    return json_pack("{sI sI sI so}", "lost_bytes", (json_int_t)lost.bytes, "lost_blocks",
                     (json_int_t)lost.blocks, "growing_bytes",
                     (json_int_t)total_of(verdict, FINDING_HOST_GROWING).bytes, "findings",
                     findings);
}
