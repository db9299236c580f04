#include "report/verdict/wording.h"

#include <string.h>

#include "report/text.h"

const char *severity_name(Severity severity)
{
    return (const char *[]){ "note", "warning", "error" }[severity];
}

char *wording_count(int64_t count, const char *noun)
{
    g_autofree char *number = text_amount(count, UNIT_COUNT);

    return g_strdup_printf("%s %s%s", number, noun, count == 1 ? "" : "s");
}

char *wording_bytes(int64_t bytes)
{
    g_autofree char *number = text_amount(bytes, UNIT_COUNT);

    return g_strconcat(number, " B", NULL);
}

#define add_note(wording, ...) g_ptr_array_add((wording)->notes, g_strdup_printf(__VA_ARGS__))

static void append_recurrence(GString *text, const PluginVerdict *plugin, const Finding *finding)
{
    g_autofree char *all = wording_count(MAX(plugin->loads, finding->loads), "load");

    if (finding->every_load && finding->loads == 1)
        g_string_append(text, finding->flags & FINDING_AT_EXIT ? " at exit" : " at unload");
    else if (finding->loads == 1)
        g_string_append_printf(text, " once in %s", all);
    else if (finding->every_load)
        g_string_append_printf(text, finding->is_even ? " on each of %s" : " over %s, some on each",
                               all);
    else
        g_string_append_printf(text, finding->is_even ? " on each of %u of %s" : " over %u of %s",
                               finding->loads, all);
}

/* For each load, where all left the same. */
static int64_t share(const Finding *finding, int64_t total)
{
    return finding->is_even ? total / MAX(finding->loads, 1) : total;
}

/* Fills in a text of the kind's row. `complete` is false if a text that it needs is empty. */
static char *expand(const char *pattern, const Finding *finding, bool *complete)
{
    g_autofree char *count = text_amount(share(finding, finding->count), UNIT_COUNT);
    g_autofree char *bytes = wording_bytes(share(finding, finding->bytes));
    const struct {
        const char *name, *value;
    } slots[] = { { "{subject}", finding->subject },
                  { "{detail}", finding->detail },
                  { "{count}", count },
                  { "{bytes}", bytes } };
    GString *text = g_string_new(NULL);

    *complete = true;
    while (*pattern) {
        size_t i = 0;

        while (i < G_N_ELEMENTS(slots) && !g_str_has_prefix(pattern, slots[i].name))
            i++;
        if (i == G_N_ELEMENTS(slots)) {
            g_string_append_c(text, *pattern++);
            continue;
        }
        g_string_append(text, slots[i].value);
        *complete &= *slots[i].value != 0;
        pattern += strlen(slots[i].name);
    }
    return g_string_free(text, false);
}

/* `fallback` may be NULL. */
static void append_expanded(GString *text, const char *pattern, const char *fallback,
                            const Finding *finding)
{
    bool complete;
    g_autofree char *first = expand(pattern, finding, &complete);
    g_autofree char *second = complete || !fallback ? NULL : expand(fallback, finding, &complete);

    g_string_append(text, second ?: first);
}

/* Adds nothing if there is no pattern, or if a text that it needs is empty. */
static void add_expanded_note(Wording *wording, const char *pattern, const Finding *finding)
{
    bool complete = false;
    g_autofree char *note = pattern ? expand(pattern, finding, &complete) : NULL;

    if (complete)
        g_ptr_array_add(wording->notes, g_steal_pointer(&note));
}

static void append_amount(GString *text, const Finding *finding)
{
    const FindingKindInfo *info = finding_kind_info(finding->kind);
    const int64_t count = share(finding, finding->count);
    const bool is_stream = finding->kind == FINDING_DESCRIPTOR && *finding->detail;
    g_autofree char *things = wording_count(count, is_stream ? "stream" : info->noun);
    g_autofree char *bytes = wording_bytes(share(finding, finding->bytes));

    if (!info->has_bytes)
        g_string_append_printf(text, "%s ", things);
    else if (count == 1)
        g_string_append_printf(text, "%s ", bytes);
    else
        g_string_append_printf(text, "%s in %s ", bytes, things);
    append_expanded(text, info->state, NULL, finding);
}

static void append_growth(GString *text, const Finding *finding)
{
    g_autofree char *bytes = wording_bytes(finding->bytes);

    g_string_append_printf(text, "held memory grows from load to load, and has come to %s", bytes);
}

static void check_for_pool(const ProfileCall *call, void *found)
{
    *(bool *)found |= strstr(call->function, "eh_alloc.cc") != NULL;
}

/* In a stripped library only its size gives it away: GCC 5 to 12's, GCC 13's, and i386's. */
static bool is_exception_pool(const Profile *profile, const Finding *finding)
{
    const int64_t size = finding->count > 0 ? finding->bytes / finding->count : 0;
    bool found = strstr(finding->subject, "emergency_pool") ||
                 (g_str_has_prefix(finding->subject, "at ") &&
                  (size == 72704 || size == 73728 || size == 18944));

    profile_foreach_call(profile, finding->stack, check_for_pool, &found);
    return found;
}

static void explain_loss(Wording *wording, const Profile *profile, const Finding *finding)
{
    if (finding->indirect_count) {
        g_autofree char *bytes = wording_bytes(share(finding, finding->indirect_bytes));
        g_autofree char *blocks = wording_count(share(finding, finding->indirect_count), "block");

        add_note(wording, "%s of that, in %s, hung on what was allocated here", bytes, blocks);
    }
    if (*finding->subject) {
        add_note(wording, "the static %s held it until the unload", finding->subject);
        wording->help = "free it in a destructor: __attribute__((destructor)), or a global's";
    }
    if (is_exception_pool(profile, finding)) {
        add_note(wording,
                 "this is the exception pool of a libstdc++ that is linked into the plugin "
                 "(-static-libstdc++)");
        wording->help = "call __gnu_cxx::__freeres() in the plugin's last destructor, or link "
                        "libstdc++ dynamically";
    }
}

static void explain_dangling(Wording *wording, const Finding *finding)
{
    Finding named = *finding;

    if (!*named.subject)
        named.subject = "its argument";
    add_expanded_note(wording, finding_kind_info(finding->kind)->if_unmapped, &named);
}

static void explain(Wording *wording, const Profile *profile, const Finding *finding)
{
    const bool is_resource = finding_is_resource(finding->kind);

    if (finding->kind == FINDING_LOST)
        explain_loss(wording, profile, finding);
    else if (finding->kind == FINDING_POSSIBLY_HELD || finding->flags & FINDING_UNSURE)
        add_note(wording,
                 "only a pointer that may be stale, or that points to its middle, leads "
                 "to it from %s",
                 finding->subject);
    else if (finding->flags & FINDING_DANGLES)
        explain_dangling(wording, finding);
    else if (finding->kind == FINDING_KEY && !(finding->flags & FINDING_AT_EXIT))
        add_note(wording, "a process has only 1,024 keys");
    else
        add_expanded_note(wording, finding_kind_info(finding->kind)->note, finding);

    if (finding->kind == FINDING_PINNED_NEEDED && !*finding->subject) {
        add_note(wording, "that is mostly a libstdc++ that came in with the plugin, never unloads, "
                          "and uses the plugin's copies of its templates");
        wording->help = "export only the plugin's interface, with a version script; or have the "
                        "host load libstdc++ first";
    }
    if (is_resource && finding->flags & FINDING_AT_EXIT)
        add_note(wording,
                 "the code that made it stayed loaded until the exit, so no unload left it behind");
    else if (is_resource && finding->flags & FINDING_ON_BEHALF)
        add_note(wording, "a library that stays loaded made it for the plugin, and may keep it on "
                          "purpose");
}

Wording wording_of(const Verdict *verdict, const PluginVerdict *plugin, const Finding *finding)
{
    const FindingKindInfo *info = finding_kind_info(finding->kind);
    const bool is_pin = info->family == FAMILY_PIN;
    GString *text = g_string_new(is_pin ? "dlclose did not unload it, because " : "");

    if (info->message)
        append_expanded(text, info->message, info->short_message, finding);
    else if (finding->flags & FINDING_GROWN)
        append_growth(text, finding);
    else
        append_amount(text, finding);
    if (!is_pin && !info->omits_loads && !(finding->flags & FINDING_GROWN))
        append_recurrence(text, plugin, finding);

    Wording wording = { g_string_free(text, false), g_ptr_array_new_with_free_func(g_free),
                        info->help, info->label ?: "seen", info->other_label ?: "seen" };
    explain(&wording, verdict->profile, finding);
    return wording;
}

void wording_clear(Wording *wording)
{
    g_free(wording->message);
    g_ptr_array_unref(wording->notes);
}
