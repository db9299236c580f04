/* What the text says of a baseline as a whole. */
#include "report/verdict/baseline.h"
#include "report/verdict/wording.h"

enum { FIXED_SHOWN = 10 };

static void print_fixed(const Verdict *verdict, const Terminal *terminal)
{
    const GArray *all = verdict->baseline->fixed;
    const Terminal unwrapped = { terminal->out, 0, terminal->has_colour };
    bool has_suppressed = false;

    for (guint i = 0; i < verdict->uses->len; i++)
        has_suppressed |= g_array_index(verdict->uses, SuppressionUse, i).findings > 0;
    for (guint i = 0; i < MIN(all->len, FIXED_SHOWN); i++) {
        const FixedFinding *fixed = &g_array_index(all, FixedFinding, i);

        terminal_say(&unwrapped, STYLE_GOOD, "  fixed%s: %s%s%s: %s [%s]",
                     has_suppressed ? " or suppressed" : "", fixed->place,
                     *fixed->place ? ": " : "", fixed->plugin, fixed->message, fixed->kind);
    }
    if (all->len > FIXED_SHOWN)
        terminal_say(terminal, STYLE_FAINT, "  and %u more; --json and --html list them all",
                     all->len - FIXED_SHOWN);
    /* While the run fails, that would accept the new findings too. */
    if (all->len && !verdict_fails(verdict))
        terminal_say(terminal, STYLE_PLAIN,
                     "  help: write the baseline again with --json, so that they cannot come back");
}

void baseline_print(const Verdict *verdict, const Terminal *terminal)
{
    const BaselineOutcome *outcome = verdict->baseline;
    g_autofree char *known = wording_count(outcome->known, "known finding");
    g_autofree char *spots = wording_count(outcome->known_blind_spots, "known blind spot");
    g_autoptr(GString) text = g_string_new(known);

    if (outcome->known_blind_spots)
        g_string_append_printf(text, ", %s", spots);
    if (outcome->fixed->len)
        g_string_append_printf(text, "; %u no longer found", outcome->fixed->len);
    if (outcome->unchecked)
        g_string_append_printf(text,
                               "; %u not checked, since a plugin was not loaded or the run is "
                               "incomplete",
                               outcome->unchecked);
    terminal_say(terminal, STYLE_PLAIN, "%s: %s", outcome->file, text->str);
    print_fixed(verdict, terminal);
}
