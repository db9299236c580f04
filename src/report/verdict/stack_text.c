#include "report/verdict/stack_text.h"

#include <string.h>

#include "profile/selection.h"
#include "profile/short_name.h"
#include "report/text.h"
#include "report/verdict/place.h"

enum { CALLS_SHOWN = 12, LEAF_CALLS_SHOWN = 4, LONGEST_NAME = 100 };

typedef struct {
    char *text;
    bool is_plugin;
} StackLine;

typedef struct {
    const Profile *profile;
    const PluginVerdict *plugin;
    FindingPlace place;
    GArray *lines; /* StackLine */
    int blamed;    /* the line of `place`, or else of the plugin's innermost frame; -1 for none */
} StackLines;

static void clear_line(void *line)
{
    g_free(((StackLine *)line)->text);
}

static void add_call(const ProfileCall *call, void *data)
{
    StackLines *stack = data;
    const ProfileModule *module = profile_module(stack->profile, call->module);

    if (!call->module && g_str_equal(call->function, MARKER_TRUNCATED))
        return;
    if (stack->blamed < 0 &&
        (stack->place.file ? call->file == stack->place.file && call->line == stack->place.line
                           : module->path == stack->plugin->path))
        stack->blamed = (int)stack->lines->len;

    g_autofree char *place = text_place(call->file, call->line);
    g_autofree char *name = strlen(call->function) > LONGEST_NAME
                                ? function_short_name(call->function)
                                : g_strdup(call->function);
    /* Without symbols, only the address tells two places in one function apart. */
    g_autofree char *address = call->module
                                   ? g_strdup_printf("at 0x%" G_GINT64_MODIFIER "x", call->address)
                                   : g_strdup("");
    const char *where = *place ? place : strstr(name, module->name) ? address : module->name;
    const StackLine line = { g_strconcat(name, *where ? "  " : "", where, NULL),
                             module->role == MODULE_PLUGIN };

    g_array_append_val(stack->lines, line);
}

static void note_cut(const ProfileCall *call, void *is_cut)
{
    *(bool *)is_cut |= !call->module && g_str_equal(call->function, MARKER_TRUNCATED);
}

static void leave_out(GArray *lines, guint first, guint count)
{
    const StackLine gap = { g_strdup_printf("... %u more frames", count) };

    g_array_remove_range(lines, first, count);
    g_array_insert_val(lines, first, gap);
}

static GArray *lines_of(const Profile *profile, const PluginVerdict *plugin, uint32_t stack)
{
    GArray *lines = g_array_new(false, false, sizeof(StackLine));
    StackLines all = { profile, plugin, finding_place(profile, &(Finding){ .stack = stack }), lines,
                       -1 };
    bool is_cut = false;

    g_array_set_clear_func(lines, clear_line);
    stack_foreach_own_call(profile, stack, add_call, &all);
    if (all.blamed >= CALLS_SHOWN - 1 && lines->len > CALLS_SHOWN + 1)
        leave_out(lines, LEAF_CALLS_SHOWN, (guint)all.blamed - 1 - LEAF_CALLS_SHOWN);
    if (lines->len > CALLS_SHOWN + 1)
        leave_out(lines, CALLS_SHOWN, lines->len - CALLS_SHOWN);
    profile_foreach_call(profile, stack, note_cut, &is_cut);
    if (is_cut)
        g_array_append_vals(lines, &(StackLine){ g_strdup(MARKER_TRUNCATED "  (callers unknown)") },
                            1);
    return lines;
}

void stack_print(const Profile *profile, const PluginVerdict *plugin, FindingStackRecord labelled,
                 const Terminal *terminal)
{
    g_autoptr(GArray) lines = lines_of(profile, plugin, labelled.stack);

    if (lines->len)
        terminal_say(terminal, STYLE_PLAIN, "  %s at:", labelled.label);
    for (guint i = 0; i < lines->len; i++) {
        const StackLine *line = &g_array_index(lines, StackLine, i);

        terminal_say(terminal, line->is_plugin ? STYLE_PLAIN : STYLE_FAINT, "      %s", line->text);
    }
}

void stack_append(const Profile *profile, const PluginVerdict *plugin, uint32_t stack,
                  GString *text)
{
    g_autoptr(GArray) lines = lines_of(profile, plugin, stack);

    for (guint i = 0; i < lines->len; i++)
        g_string_append_printf(text, "\n%s", g_array_index(lines, StackLine, i).text);
}
