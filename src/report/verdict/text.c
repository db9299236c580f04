#include <string.h>

#include "profile/short_name.h"
#include "report/events.h"
#include "report/text.h"
#include "report/verdict/formats.h"
#include "report/verdict/place.h"
#include "report/verdict/wording.h"

enum { FINDINGS_SHOWN = 20, CALLS_SHOWN = 12, LONGEST_NAME = 100 };

typedef struct {
    const Profile *profile;
    const Terminal *terminal;
    unsigned count;
} StackPrinter;

static void print_call(const ProfileCall *call, void *data)
{
    StackPrinter *printer = data;
    const ProfileModule *module = profile_module(printer->profile, call->module);

    if (printer->count++ >= CALLS_SHOWN)
        return;

    g_autofree char *place = text_place(call->file, call->line);
    g_autofree char *name = strlen(call->function) > LONGEST_NAME
                                ? function_short_name(call->function)
                                : g_strdup(call->function);
    /* Without symbols, only the address tells two places in one function apart. */
    g_autofree char *address = call->module
                                   ? g_strdup_printf("at 0x%" G_GINT64_MODIFIER "x", call->address)
                                   : g_strdup("");
    const char *where = *place                                 ? place
                        : g_str_has_prefix(name, module->name) ? address
                                                               : module->name;

    terminal_say(printer->terminal, module->role == MODULE_PLUGIN ? STYLE_PLAIN : STYLE_FAINT,
                 "      %s%s%s", name, *where ? "  " : "", where);
}

static void print_stack(const Profile *profile, const Terminal *terminal,
                        FindingStackRecord labelled)
{
    StackPrinter printer = { profile, terminal };

    if (!labelled.stack)
        return;
    terminal_say(terminal, STYLE_PLAIN, "  %s at:", labelled.label);
    stack_foreach_own_call(profile, labelled.stack, print_call, &printer);
    if (printer.count > CALLS_SHOWN)
        terminal_say(terminal, STYLE_FAINT, "      and %u more", printer.count - CALLS_SHOWN);
}

void finding_print(const Verdict *verdict, const PluginVerdict *plugin, const Finding *finding,
                   const Terminal *terminal)
{
    g_auto(Wording) wording = wording_of(verdict, plugin, finding);
    /* Editors and grep expect a diagnostic, like a frame, on one line. */
    const Terminal unwrapped = { terminal->out, 0, terminal->has_colour };
    const FindingPlace line = finding_place(verdict->profile, finding);
    g_autofree char *place = line.file ? text_place(line.file, line.line) : NULL;

    terminal_say(&unwrapped, finding->severity >= verdict->failing ? STYLE_BAD : STYLE_HEADING,
                 "%s: %s: %s%s%s [%s]", place ?: plugin->name, severity_name(finding->severity),
                 place ? plugin->name : "", place ? ": " : "", wording.message,
                 finding_kind_name(finding->kind));
    print_stack(verdict->profile, &unwrapped,
                (FindingStackRecord){ finding->stack, wording.label });
    for (guint i = 0; i < wording.stacks->len; i++)
        print_stack(verdict->profile, &unwrapped,
                    g_array_index(wording.stacks, FindingStackRecord, i));
    for (guint i = 0; i < wording.notes->len; i++)
        terminal_say(terminal, STYLE_PLAIN, "  note: %s", (const char *)wording.notes->pdata[i]);
    if (finding->severity != SEVERITY_NOTE)
        terminal_say(terminal, STYLE_GOOD, "  help: %s", wording.help);
}

static void print_findings(const Verdict *verdict, const PluginVerdict *plugin,
                           const Terminal *terminal)
{
    for (guint i = 0; i < MIN(plugin->findings->len, FINDINGS_SHOWN); i++) {
        finding_print(verdict, plugin, plugin->findings->pdata[i], terminal);
        (void)fputc('\n', terminal->out);
    }
    if (plugin->findings->len > FINDINGS_SHOWN) {
        g_autofree char *rest =
            wording_count(plugin->findings->len - FINDINGS_SHOWN, "less severe finding");

        terminal_say(terminal, STYLE_FAINT, "%s: and %s; --json and --html list them all",
                     plugin->name, rest);
        (void)fputc('\n', terminal->out);
    }
}

static void append_counts(GString *text, const unsigned counts[SEVERITY_COUNT])
{
    const gsize length = text->len;

    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--) {
        g_autofree char *count = wording_count(counts[severity], severity_name(severity));

        if (counts[severity])
            g_string_append_printf(text, "%s%s", text->len > length ? ", " : "", count);
    }
    if (text->len == length)
        g_string_append(text, "no findings");
}

static void append_heap(GString *text, int64_t bytes, int64_t blocks, const char *state)
{
    g_autofree char *size = wording_bytes(bytes);
    g_autofree char *count = wording_count(blocks, "block");

    if (blocks)
        g_string_append_printf(text, "; %s in %s %s", size, count, state);
}

static void print_summary(const PluginVerdict *plugin, const Terminal *terminal)
{
    g_autofree char *loads = wording_count(plugin->loads, "load");
    g_autofree char *unloads = wording_count(plugin->unloads, "unload");
    g_autoptr(GString) text = g_string_new(NULL);

    append_counts(text, plugin->counts);
    if (plugin->suppressed)
        g_string_append_printf(text, " (%u suppressed)", plugin->suppressed);
    append_heap(text, plugin->lost_bytes, plugin->lost_blocks, "lost");
    append_heap(text, plugin->held_bytes, plugin->held_blocks,
                plugin->unloads ? "still held by others" : "still held at exit");
    terminal_say(terminal, STYLE_PLAIN, "%s: %s, %s: %s", plugin->name, loads,
                 plugin->unloads ? unloads : "never unloaded", text->str);
}

static void print_uses(const Verdict *verdict, const Terminal *terminal)
{
    unsigned unused = 0;

    for (guint i = 0; i < verdict->uses->len; i++) {
        const SuppressionUse *use = &g_array_index(verdict->uses, SuppressionUse, i);
        g_autofree char *findings = wording_count(use->findings, "finding");
        g_autofree char *bytes = wording_bytes(use->bytes);

        if (use->findings)
            terminal_say(terminal, STYLE_PLAIN, "%s:%u: '%s' suppressed %s%s%s",
                         use->suppression->file, use->suppression->line, use->suppression->name,
                         findings, use->bytes ? " of " : "", use->bytes ? bytes : "");
        unused += !use->findings;
    }

    g_autofree char *count = wording_count(unused, "suppression");
    if (unused)
        terminal_say(terminal, STYLE_FAINT, "%s hid nothing", count);
}

static void print_hidden(const Verdict *verdict, const Terminal *terminal)
{
    g_autoptr(GString) list = g_string_new(NULL);
    unsigned total = 0;

    for (guint i = 0; i < verdict->hidden->len; i++) {
        const PluginVerdict *plugin = verdict->hidden->pdata[i];
        g_autofree char *lost = wording_bytes(plugin->lost_bytes);

        total += plugin->counts[SEVERITY_ERROR];
        g_string_append_printf(list, "%s%u in %s", i ? ", " : "", plugin->counts[SEVERITY_ERROR],
                               plugin->name);
        if (plugin->lost_bytes)
            g_string_append_printf(list, " (%s lost)", lost);
    }

    g_autofree char *errors = wording_count(total, "error");
    if (total)
        terminal_say(terminal, STYLE_PLAIN, "--plugin hides %s of other plugins: %s", errors,
                     list->str);
}

void verdict_print(const Verdict *verdict, const Terminal *terminal)
{
    g_autofree char *plugins = wording_count(verdict->plugins->len, "plugin");
    g_autoptr(GString) counts = g_string_new(NULL);
    g_autofree char *allocators = describe_allocators(verdict->profile);
    const bool is_complete = !verdict->blind_spots->len;

    for (guint i = 0; i < verdict->plugins->len; i++)
        print_findings(verdict, verdict->plugins->pdata[i], terminal);
    for (guint i = 0; i < verdict->plugins->len; i++)
        print_summary(verdict->plugins->pdata[i], terminal);
    if (allocators)
        terminal_say(terminal, STYLE_FAINT, "%s", allocators);
    print_uses(verdict, terminal);
    print_hidden(verdict, terminal);
    append_counts(counts, verdict->counts);
    terminal_say(terminal, verdict_fails(verdict) || !is_complete ? STYLE_BAD : STYLE_GOOD,
                 "verdict: %s in %s%s", counts->str, plugins,
                 is_complete ? "" : "; incomplete, since not everything could be seen");
}
