#include "report/verdict/wording.h"

#include <string.h>

#include "report/text.h"
#include "report/verdict/place.h"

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

char *wording_passed_over(const Verdict *verdict)
{
    g_autoptr(GString) reasons = g_string_new(NULL);
    PassedOver total = { 0 };

    for (FindingExemption exemption = EXEMPTION_NONE + 1; exemption < EXEMPTION_COUNT;
         exemption++) {
        const PassedOver part = verdict_passed_over(verdict, exemption);

        if (part.findings)
            g_string_append_printf(reasons, "%s%u %s", total.findings ? ", " : "", part.findings,
                                   exemption_info(exemption)->summary);
        total.findings += part.findings;
        total.bytes += part.bytes;
    }
    if (!total.findings)
        return NULL;

    g_autofree char *findings = wording_count(total.findings, "finding");
    g_autofree char *bytes = wording_bytes(total.bytes);
    return g_strdup_printf("passed over %s%s%s: %s%s", findings, total.bytes ? " of " : "",
                           total.bytes ? bytes : "", reasons->str,
                           verdict->shows_passed_over ? "" : "; --show-passed-over lists them");
}

#define add_note(wording, ...) g_ptr_array_add((wording)->notes, g_strdup_printf(__VA_ARGS__))

static bool is_of_dll(const Finding *finding)
{
    return finding->flags & FINDING_WINDOWS;
}

static FindingKindInfo words_for(const Finding *finding)
{
    return is_of_dll(finding) ? finding_kind_for_windows(finding->kind)
                              : *finding_kind_info(finding->kind);
}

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
    const FindingKindInfo info = words_for(finding);
    const int64_t count = share(finding, finding->count);
    const bool is_stream = finding->kind == FINDING_DESCRIPTOR && *finding->detail;
    g_autofree char *things = wording_count(count, is_stream ? "stream" : info.noun);
    g_autofree char *bytes = wording_bytes(share(finding, finding->bytes));

    if (!info.has_bytes)
        g_string_append_printf(text, "%s ", things);
    else if (count == 1)
        g_string_append_printf(text, "%s ", bytes);
    else
        g_string_append_printf(text, "%s in %s ", bytes, things);
    append_expanded(text, info.state, NULL, finding);
}

static void append_growth(GString *text, const Finding *finding)
{
    g_autofree char *bytes = wording_bytes(finding->bytes);

    g_string_append_printf(text, "held memory grows from load to load, and has come to %s", bytes);
}

/* For a block that a static variable held. */
static const char *const static_help[] = {
    [LANGUAGE_C] =
        "free it before the unload, for example in a function marked __attribute__((destructor))",
    [LANGUAGE_CXX] =
        "free it before the unload, for example by holding it in a static std::unique_ptr",
    [LANGUAGE_RUST] = ("Rust never drops a static. Keep the value in an Option, and take() it in "
                       "the plugin's shutdown function, or in one placed in .fini_array"),
};

/* For any other lost block. */
static const char *const loss_help[] = {
    [LANGUAGE_C] = "free it after its last use",
    [LANGUAGE_CXX] = "free it after its last use, or give it an owner such as std::unique_ptr",
    [LANGUAGE_RUST] =
        ("drop it: look for Box::into_raw, Box::leak or mem::forget, a cycle of Rc or "
         "Arc, or a static, which Rust never drops"),
};

static void explain_loss(Wording *wording, const Profile *profile, const Finding *finding)
{
    const Language language = finding_place(profile, finding).language;

    wording->help = (*finding->subject ? static_help : loss_help)[language];
    if (*finding->subject && is_of_dll(finding) && language != LANGUAGE_CXX)
        wording->help = "free it before the unload, for example in DllMain for DLL_PROCESS_DETACH";
    if (finding->indirect_count) {
        g_autofree char *bytes = wording_bytes(share(finding, finding->indirect_bytes));
        g_autofree char *blocks = wording_count(share(finding, finding->indirect_count), "block");

        add_note(wording,
                 "%s of that, in %s, could be reached only through what was allocated here", bytes,
                 blocks);
    }
    if (*finding->subject)
        add_note(wording, "the static %s held it until the unload", finding->subject);
}

static void explain_dangling(Wording *wording, const Finding *finding)
{
    Finding named = *finding;

    if (!*named.subject)
        named.subject = "its argument";
    add_expanded_note(wording, words_for(finding).if_unmapped, &named);
}

/* The library whose constructor or destructor the stack is in, if that is a plugin's dependency. */
static const ProfileModule *dependency_of(const Profile *profile, uint32_t stack)
{
    const ProfileModule *outermost = NULL;

    for (; stack; stack = profile_stack(profile, stack)->parent) {
        const ProfileModule *module = profile_module(
            profile, profile_frame(profile, profile_stack(profile, stack)->frame)->module);

        if (module->role == MODULE_PLUGIN)
            return NULL;
        if (module->role == MODULE_DEPENDENCY)
            outermost = module;
    }
    return outermost;
}

static void explain_dependency(Wording *wording, const Finding *finding,
                               const ProfileModule *dependency)
{
    g_autofree char *how =
        is_of_dll(finding) ? g_strdup_printf("pin \"%s\" with GetModuleHandleEx", dependency->name)
                           : g_strdup_printf("in the plugin's constructor, dlopen \"%s\" with "
                                             "RTLD_NOW | RTLD_NODELETE and dlclose the handle",
                                             dependency->path);
    g_autofree char *help = g_strdup_printf(
        "keep that library loaded, so that it starts only once: %s. Or tell its authors", how);

    add_note(wording, "%s, which the plugin needs, made it by itself and not at the plugin's call",
             dependency->name);
    wording->help = g_intern_string(help);
}

static void explain(Wording *wording, const Profile *profile, const Finding *finding)
{
    const bool is_resource = finding_is_resource(finding->kind);
    const KnownCause *cause = known_cause_of(profile, finding);
    const ProfileModule *dependency = dependency_of(profile, finding->stack);

    if (finding->kind == FINDING_LOST)
        explain_loss(wording, profile, finding);
    else if (finding->kind == FINDING_POSSIBLY_HELD ||
             (finding->kind == FINDING_MAPPING && finding->flags & FINDING_UNSURE))
        add_note(wording,
                 "the only pointer to it is in %s, and either may be stale or points to its middle",
                 finding->subject);
    else if (finding->flags & FINDING_DANGLES)
        explain_dangling(wording, finding);
    else if (finding->kind == FINDING_KEY && !(finding->flags & FINDING_AT_EXIT))
        add_note(wording, "a process has only 1,024 keys");
    else
        add_expanded_note(wording, words_for(finding).note, finding);

    if (finding->kind == FINDING_DESCRIPTOR && !finding->stack)
        add_note(wording, "it has no stack, because it came from a raw system call, an ioctl or "
                          "the inside of libc; `strace -k` shows the call");
    if (dependency && (is_resource || finding->kind == FINDING_LOST) &&
        !(finding->flags & FINDING_AT_EXIT)) {
        explain_dependency(wording, finding, dependency);
    } else if (cause) {
        add_note(wording, "%s", cause->note);
        wording->help = cause->help;
    }
    if (is_resource && finding->flags & FINDING_AT_EXIT)
        add_note(wording, "this is only a note, because the code that made it stayed loaded until "
                          "the process exited");
    else if (is_resource && finding->flags & FINDING_ON_BEHALF)
        add_note(wording, "a library that stays loaded made it for the plugin, and may keep it on "
                          "purpose");
}

static GArray *other_stacks(const Profile *profile, const Finding *finding)
{
    GArray *stacks = g_array_new(false, false, sizeof(FindingStackRecord));
    const FindingStackRecord other = { finding->other_stack,
                                       words_for(finding).other_label ?: "seen" };

    if (other.stack)
        g_array_append_val(stacks, other);
    for (uint32_t i = 0; i < finding->stack_count; i++)
        g_array_append_val(stacks, g_array_index(profile->more_stacks, FindingStackRecord,
                                                 finding->first_stack + i));
    return stacks;
}

Wording wording_of(const Verdict *verdict, const PluginVerdict *plugin, const Finding *finding)
{
    const FindingKindInfo info = words_for(finding);
    const bool is_pin = info.family == FAMILY_PIN;
    GString *text = g_string_new(NULL);

    if (is_pin)
        g_string_printf(text, "%s did not unload it, because ",
                        is_of_dll(finding) ? "FreeLibrary" : "dlclose");
    if (info.message)
        append_expanded(text, info.message, info.short_message, finding);
    else if (finding->flags & FINDING_GROWN)
        append_growth(text, finding);
    else
        append_amount(text, finding);
    if (!is_pin && !info.omits_loads && !(finding->flags & FINDING_GROWN))
        append_recurrence(text, plugin, finding);

    Wording wording = { g_string_free(text, false), g_ptr_array_new_with_free_func(g_free),
                        info.help, info.label ?: "seen", other_stacks(verdict->profile, finding) };
    if (finding->change)
        add_note(&wording, "%s", finding->change);
    if (finding->address)
        add_note(&wording, "the address is 0x%" G_GINT64_MODIFIER "x", finding->address);
    if (finding->exemption)
        add_note(&wording, "passed over, because %s",
                 exemption_info(finding->exemption)->explanation);
    else
        explain(&wording, verdict->profile, finding);
    return wording;
}

void wording_clear(Wording *wording)
{
    g_free(wording->message);
    g_ptr_array_unref(wording->notes);
    g_array_unref(wording->stacks);
}
