#include "report/text.h"
#include "report/events.h"
#include "report/verdict/baseline.h"
#include "report/verdict/formats.h"
#include "report/verdict/hang.h"
#include "report/verdict/place.h"
#include "report/verdict/stack_text.h"
#include "report/verdict/wording.h"

/* The plugins with findings share FINDINGS_SHOWN, within the bounds for each. */
enum { FINDINGS_SHOWN = 60, MOST_FOR_PLUGIN = 20, LEAST_FOR_PLUGIN = 2, NAMES_SHOWN = 3 };

/* A finding, and the later ones that would read the same but for their amounts and plugins. */
typedef struct {
    const PluginVerdict *plugin;
    const Finding *first;
    unsigned repeats;
    int64_t repeated_bytes;
    GPtrArray *plugins; /* PluginVerdict, of the repeats */
} AlikeFindings;

static void print_commands(const Finding *finding, const Terminal *terminal)
{
    enum { COMMAND_WIDTH = 200 };

    for (unsigned i = 0; i < MIN(finding->command_count, FINDING_COMMANDS); i++) {
        g_autofree char *printable = text_printable(finding->commands[i]);
        g_autofree char *command = text_fit(printable, COMMAND_WIDTH, false);

        terminal_say(terminal, STYLE_PLAIN, "  command: %s", command);
    }
    if (finding->command_count > FINDING_COMMANDS)
        terminal_say(terminal, STYLE_PLAIN, "  command: and %u more",
                     finding->command_count - FINDING_COMMANDS);
}

/* Where all ran the same, it is the command that the reader has just typed. */
static bool has_several_commands(const Profile *profile)
{
    for (guint i = 2; i < profile->processes->len; i++)
        if (g_strcmp0(profile_process(profile, i)->command, profile_process(profile, 1)->command))
            return true;
    return false;
}

static void print_finding(const Verdict *verdict, const PluginVerdict *plugin,
                          const Finding *finding, const char *repeats, bool with_commands,
                          const Terminal *terminal)
{
    g_auto(Wording) wording = wording_of(verdict, plugin, finding);
    /* Editors and grep expect a diagnostic, like a frame, on one line. */
    const Terminal unwrapped = { terminal->out, 0, terminal->has_colour };
    const FindingPlace line = finding_place(verdict->profile, finding);
    g_autofree char *place = line.file ? text_place(line.file, line.line) : NULL;

    terminal_say(&unwrapped, finding_fails(verdict, finding) ? STYLE_BAD : STYLE_HEADING,
                 "%s: %s%s: %s%s%s [%s]", place ?: plugin->name, finding->is_known ? "known " : "",
                 severity_name(finding->severity), place ? plugin->name : "", place ? ": " : "",
                 wording.message, finding_kind_name(finding->kind));
    stack_print(verdict->profile, plugin, (FindingStackRecord){ finding->stack, wording.label },
                &unwrapped);
    for (guint i = 0; i < wording.stacks->len; i++)
        stack_print(verdict->profile, plugin, g_array_index(wording.stacks, FindingStackRecord, i),
                    &unwrapped);
    for (guint i = 0; i < wording.notes->len; i++)
        terminal_say(terminal, STYLE_PLAIN, "  note: %s", (const char *)wording.notes->pdata[i]);
    if (with_commands)
        print_commands(finding, &unwrapped);
    if (repeats)
        terminal_say(terminal, STYLE_PLAIN, "  also: %s", repeats);
    if (finding->severity != SEVERITY_NOTE)
        terminal_say(terminal, STYLE_GOOD, "  help: %s", wording.help);
}

void finding_print(const Verdict *verdict, const PluginVerdict *plugin, const Finding *finding,
                   const Terminal *terminal)
{
    print_finding(verdict, plugin, finding, NULL, true, terminal);
}

/* "a.so, b.so, c.so and 97 more" */
static void append_names(GString *text, const GPtrArray *plugins)
{
    for (guint i = 0; i < MIN(plugins->len, NAMES_SHOWN); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "",
                               ((const PluginVerdict *)plugins->pdata[i])->name);
    if (plugins->len > NAMES_SHOWN)
        g_string_append_printf(text, " and %u more", plugins->len - NAMES_SHOWN);
}

static char *describe_repeats(const AlikeFindings *alike)
{
    g_autofree char *count = wording_count(alike->repeats, "more finding");
    g_autofree char *bytes = wording_bytes(alike->repeated_bytes);
    GString *text = g_string_new(count);

    g_string_append(text, " like it, ");
    if (alike->repeated_bytes)
        g_string_append_printf(text, "of %s, ", bytes);
    g_string_append(text, "in ");
    append_names(text, alike->plugins);
    return g_string_free(text, false);
}

static char *likeness(const Verdict *verdict, const PluginVerdict *plugin, const Finding *finding)
{
    g_auto(Wording) wording = wording_of(verdict, plugin, finding);
    GString *key = g_string_new(NULL);

    g_string_printf(key, "%d %d\n%s\n%s", finding->kind, finding->severity, finding->subject,
                    finding->detail);
    stack_append(verdict->profile, plugin, finding->stack, key);
    for (guint i = 0; i < wording.stacks->len; i++)
        stack_append(verdict->profile, plugin,
                     g_array_index(wording.stacks, FindingStackRecord, i).stack, key);
    return g_string_free(key, false);
}

static void free_alike(void *alike)
{
    g_ptr_array_unref(((AlikeFindings *)alike)->plugins);
    g_free(alike);
}

/* AlikeFindings, in the verdict's order, without those that a baseline holds. */
static GPtrArray *gather_alike(const Verdict *verdict)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(free_alike);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < verdict->plugins->len; i++) {
        PluginVerdict *plugin = verdict->plugins->pdata[i];

        for (guint index = 0; index < plugin->findings->len - plugin->known; index++) {
            const Finding *finding = plugin->findings->pdata[index];
            g_autofree char *key = likeness(verdict, plugin, finding);
            AlikeFindings *alike = g_hash_table_lookup(seen, key);

            if (alike) {
                alike->repeats++;
                alike->repeated_bytes += finding->bytes;
                if (!g_ptr_array_find(alike->plugins, plugin, NULL))
                    g_ptr_array_add(alike->plugins, plugin);
            } else {
                alike = g_new(AlikeFindings, 1);
                *alike = (AlikeFindings){ plugin, finding, .plugins = g_ptr_array_new() };
                g_hash_table_insert(seen, g_steal_pointer(&key), alike);
                g_ptr_array_add(all, alike);
            }
        }
    }
    return all;
}

static void print_findings(const Verdict *verdict, unsigned limit, const Terminal *terminal)
{
    g_autoptr(GPtrArray) all = gather_alike(verdict);
    g_autoptr(GPtrArray) shortened = g_ptr_array_new();
    const PluginVerdict *plugin = NULL;
    const bool with_commands = has_several_commands(verdict->profile);
    unsigned shown = 0, left_out = 0;

    for (guint i = 0; i < all->len; i++) {
        const AlikeFindings *alike = all->pdata[i];
        g_autofree char *repeats = alike->repeats ? describe_repeats(alike) : NULL;

        shown = i && alike->plugin == plugin ? shown + 1 : 1;
        plugin = alike->plugin;
        if (shown <= limit) {
            print_finding(verdict, plugin, alike->first, repeats, with_commands, terminal);
            (void)fputc('\n', terminal->out);
            continue;
        }
        left_out += 1 + alike->repeats;
        if (shown == limit + 1)
            g_ptr_array_add(shortened, (PluginVerdict *)plugin);
    }
    if (left_out) {
        g_autofree char *count = wording_count(left_out, "less severe finding");
        g_autoptr(GString) names = g_string_new(NULL);

        append_names(names, shortened);
        terminal_say(terminal, STYLE_FAINT, "%s: and %s; --json and --html list them all",
                     names->str, count);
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
}

static void append_heap(GString *text, int64_t bytes, int64_t blocks, const char *state)
{
    g_autofree char *size = wording_bytes(bytes);
    g_autofree char *count = wording_count(blocks, "block");

    if (blocks)
        g_string_append_printf(text, "; %s in %s %s", size, count, state);
}

static void print_summary(const PluginVerdict *plugin, const char *clean, const Terminal *terminal)
{
    g_autofree char *loads = wording_count(plugin->loads, "load");
    g_autofree char *unloads = wording_count(plugin->unloads, "unload");
    g_autoptr(GString) text = g_string_new(plugin->findings->len ? "" : clean);

    append_counts(text, plugin->counts);
    if (plugin->known)
        g_string_append_printf(text, "%s%u known", text->len ? ", " : "", plugin->known);
    if (plugin->suppressed)
        g_string_append_printf(text, " (%u suppressed)", plugin->suppressed);
    append_heap(text, plugin->lost_bytes, plugin->lost_blocks, "lost");
    append_heap(text, plugin->held_bytes, plugin->held_blocks,
                plugin->unloads ? "still held by others" : "still held at exit");
    terminal_say(terminal, STYLE_PLAIN, "%s: %s, %s: %s", plugin->name, loads,
                 plugin->unloads ? unloads : "never unloaded", text->str);
}

static void print_clean(const GPtrArray *plugins, const char *clean, const Terminal *terminal)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t bytes = 0, blocks = 0;

    for (guint i = 0; i < plugins->len; i++) {
        bytes += ((const PluginVerdict *)plugins->pdata[i])->held_bytes;
        blocks += ((const PluginVerdict *)plugins->pdata[i])->held_blocks;
    }
    append_names(text, plugins);
    g_string_append_printf(text, ": %s", clean);
    append_heap(text, bytes, blocks, "still held");
    terminal_say(terminal, STYLE_PLAIN, "%s", text->str);
}

/* The findings, and a line for each plugin. Many plugins without findings share a line. */
static void print_plugins(const Verdict *verdict, const char *clean, const Terminal *terminal)
{
    g_autoptr(GPtrArray) without_findings = g_ptr_array_new();

    for (guint i = 0; i < verdict->plugins->len; i++)
        if (!((const PluginVerdict *)verdict->plugins->pdata[i])->findings->len)
            g_ptr_array_add(without_findings, verdict->plugins->pdata[i]);

    const unsigned share = FINDINGS_SHOWN / MAX(verdict->plugins->len - without_findings->len, 1);
    const bool are_summed = without_findings->len > NAMES_SHOWN;

    print_findings(verdict, CLAMP(share, LEAST_FOR_PLUGIN, MOST_FOR_PLUGIN), terminal);
    for (guint i = 0; i < verdict->plugins->len; i++) {
        const PluginVerdict *plugin = verdict->plugins->pdata[i];

        if (plugin->findings->len || !are_summed)
            print_summary(plugin, clean, terminal);
    }
    if (are_summed)
        print_clean(without_findings, clean, terminal);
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

static void print_last_line(const Verdict *verdict, const char *death, const Terminal *terminal)
{
    g_autofree char *plugins = wording_count(verdict->plugins->len, "plugin");
    g_autoptr(GString) text = g_string_new(NULL);
    const bool is_complete = !verdict->blind_spots->len;

    append_counts(text, verdict->counts);
    if (text->len)
        g_string_append_printf(text, " in %s%s%s", plugins, death ? "; " : "", death ?: "");
    else if (death)
        g_string_append_printf(text, "%s, in a run with %s", death, plugins);
    else
        g_string_append_printf(text, "no %sfindings in %s", verdict->baseline ? "new " : "",
                               plugins);
    terminal_say(terminal,
                 verdict_fails(verdict) || verdict_new_blind_spots(verdict) || death ? STYLE_BAD
                                                                                     : STYLE_GOOD,
                 "verdict: %s%s", text->str,
                 is_complete ? "" : "; incomplete, since not everything could be seen");
}

void verdict_print(const Verdict *verdict, const Terminal *terminal)
{
    g_autofree char *allocators = describe_allocators(verdict->profile);
    g_autofree char *passed_over = wording_passed_over(verdict);
    const char *death = describe_death(verdict->profile);

    hang_print(verdict->profile, terminal);
    print_plugins(verdict, death ? "no verdict" : "no findings", terminal);
    if (allocators)
        terminal_say(terminal, STYLE_FAINT, "%s", allocators);
    if (passed_over)
        terminal_say(terminal, STYLE_FAINT, "%s", passed_over);
    unowned_print(verdict, terminal);
    print_uses(verdict, terminal);
    print_hidden(verdict, terminal);
    if (verdict->baseline)
        baseline_print(verdict, terminal);
    print_last_line(verdict, death, terminal);
}
