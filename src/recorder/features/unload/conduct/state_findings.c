#include "recorder/features/unload/conduct/state_findings.h"

#include <inttypes.h>
#include <locale.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "arch/state_changes.h"
#include "recorder/features/unload/conduct/culprit.h"

enum { NAMES_LISTED = 4, LONGEST_VALUE = 120 };

typedef const char *ValueWording(ProcessCheck *check, const LeftState *left, uint64_t value);

static GHashTable *texts_of(ProcessCheck *check)
{
    GHashTable *texts = g_datalist_get_data(check->run_states, "state texts");

    if (!texts) {
        texts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_datalist_set_data_full(check->run_states, "state texts", texts,
                                 (GDestroyNotify)g_hash_table_unref);
    }
    return texts;
}

void state_findings_note_text(ProcessCheck *check, uint64_t value, const char *text)
{
    g_hash_table_insert(texts_of(check), (void *)value, g_utf8_make_valid(text, -1));
}

static const char *text_of(ProcessCheck *check, uint64_t value)
{
    return g_hash_table_lookup(texts_of(check), (void *)value) ?: "";
}

static const char *quote(ProcessCheck *check, const char *text)
{
    g_autofree char *start = g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), LONGEST_VALUE));

    return check_text(check, "\"%s%s\"", start, strlen(start) < strlen(text) ? "..." : "");
}

static const char *word_text(ProcessCheck *check, const LeftState *left G_GNUC_UNUSED,
                             uint64_t value)
{
    const char *text = text_of(check, value);

    return *text ? quote(check, text) : "one that has no name";
}

static const char *word_thread_locale(ProcessCheck *check, const LeftState *left, uint64_t value)
{
    return value ? check_text(check, "an object for %s", word_text(check, left, value))
                 : "the global one";
}

static const char *word_float_mode(ProcessCheck *check, const LeftState *left, uint64_t value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *last = "";

    for (const FloatSetting *setting = arch_float_settings; setting->bits; setting++) {
        if (!((left->before ^ left->after) & setting->bits) || g_str_equal(setting->name, last))
            continue;
        g_string_append_printf(
            text, "%s%s %s", text->len ? ", " : "", setting->name,
            setting->values[(value & setting->bits) >> __builtin_ctzll(setting->bits)]);
        last = setting->name;
    }
    return text->len ? check_text(check, "(%s)", text->str)
                     : check_text(check, "0x%" PRIx64, value);
}

static const char *word_blocked(ProcessCheck *check G_GNUC_UNUSED,
                                const LeftState *left G_GNUC_UNUSED, uint64_t value)
{
    return value ? "blocked" : "unblocked";
}

static const char *word_affinity(ProcessCheck *check, const LeftState *left G_GNUC_UNUSED,
                                 uint64_t value)
{
    g_auto(GStrv) words = g_strsplit(text_of(check, value), " ", -1);
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned count = 0, run = 0;

    /* The empty string after the last word ends the last run. */
    for (unsigned cpu = 0; cpu < g_strv_length(words) * 64; cpu++) {
        const bool is_set = g_ascii_strtoull(words[cpu / 64], NULL, 16) >> cpu % 64 & 1;

        if (is_set && !run)
            g_string_append_printf(text, "%s%u", count ? "," : "", cpu);
        else if (!is_set && run > 1)
            g_string_append_printf(text, "-%u", cpu - 1);
        run = is_set ? run + 1 : 0;
        count += is_set;
    }
    return check_text(check, "CPU%s %s", count == 1 ? "" : "s", text->str);
}

static const char *word_priority(ProcessCheck *check, const LeftState *left G_GNUC_UNUSED,
                                 uint64_t value)
{
    static const char *const policies[] = { [SCHED_FIFO] = "SCHED_FIFO",
                                            [SCHED_RR] = "SCHED_RR",
                                            [SCHED_BATCH] = "SCHED_BATCH",
                                            [SCHED_IDLE] = "SCHED_IDLE",
                                            [SCHED_DEADLINE] = "SCHED_DEADLINE" };
    const uint64_t policy = value >> 16;
    const char *name = policy < G_N_ELEMENTS(policies) ? policies[policy] : NULL;

    if (policy == SCHED_OTHER)
        return check_text(check, "nice %d", (int8_t)value);
    if (policy == SCHED_FIFO || policy == SCHED_RR)
        return check_text(check, "%s %d", name, (uint8_t)(value >> 8));
    return check_text(check, "%s at nice %d", name ?: "another policy", (int8_t)value);
}

static uint64_t handler_of(uint64_t action)
{
    return action & ~(ACTION_HAS_INFO | ACTION_ON_STACK);
}

static const Load *load_of_handler(const ProcessCheck *check, uint64_t action)
{
    const LoadInstance *instance = check_instance_at(check, handler_of(action));

    return instance ? &instance->load
                    : address_space_load_at(check->process->space, handler_of(action));
}

static const char *word_action(ProcessCheck *check, const LeftState *left, uint64_t value)
{
    const Load *load = load_of_handler(check, value);
    const uint64_t handler = handler_of(value);
    const bool is_same_handler = handler_of(left->before) == handler_of(left->after);

    if (value <= (uintptr_t)SIG_IGN)
        return value ? "ignored" : "the default";
    if (is_same_handler)
        return check_text(check, "its handler %s SA_SIGINFO and %s SA_ONSTACK",
                          value & ACTION_HAS_INFO ? "with" : "without",
                          value & ACTION_ON_STACK ? "with" : "without");
    if (!load || !load->module->image)
        return check_text(check, "a handler at 0x%" PRIx64, handler);
    if (!check_has_symbol(load->module, handler - load->bias))
        return check_text(check, "the handler at %s", check_name_in(check, load, handler));
    return check_text(check, "`%s` in %s", check_name_in(check, load, handler),
                      basename(load->module->path));
}

static const char *word_bound(ProcessCheck *check, uint64_t bound)
{
    return bound == UINT64_MAX ? "unlimited" : check_text(check, "%" PRIu64, bound);
}

static const char *word_limit(ProcessCheck *check, const LeftState *left G_GNUC_UNUSED,
                              uint64_t value)
{
    char *rest;
    const uint64_t soft = g_ascii_strtoull(text_of(check, value), &rest, 16);
    const uint64_t hard = g_ascii_strtoull(rest, NULL, 16);

    return soft == hard ? word_bound(check, soft)
                        : check_text(check, "%s (hard: %s)", word_bound(check, soft),
                                     word_bound(check, hard));
}

static const char *word_umask(ProcessCheck *check, const LeftState *left G_GNUC_UNUSED,
                              uint64_t value)
{
    return check_text(check, "%03" PRIo64, value);
}

/* Verdicts are published with a build's logs. */
static const char *word_variable(ProcessCheck *check, const LeftState *left G_GNUC_UNUSED,
                                 uint64_t value)
{
    const char *entry = text_of(check, value), *equals = strchr(entry, '=');

    if (!value)
        return "unset";
    if (!equals || g_regex_match_simple("^[^=]*(key|token|secret|pass|credential|auth|cookie)|"
                                        "://[^/]*@|password",
                                        entry, G_REGEX_CASELESS, 0))
        return "a hidden value";
    return quote(check, equals + 1);
}

static const struct {
    FindingKind kind;
    ValueWording *word;
    const char *what; /* with %s for the names of the items, if it has any */
    /* For culprit_was_asked(). */
    const char *words;
    bool is_set_up;
} sorts[STATE_SORT_COUNT] = {
    [STATE_FLOAT_MODE] = { FINDING_FLOAT_MODE, word_float_mode, "the floating-point mode",
                           "fesetround fesetenv feenableexcept" },
    [STATE_THREAD_LOCALE] = { FINDING_NUMERIC_LOCALE, word_thread_locale, "the thread's locale",
                              "setlocale uselocale" },
    [STATE_SIGNAL_MASK] = { FINDING_SIGNAL_MASK, word_blocked, "the signal mask for %s",
                            "sigprocmask sigmask sigblock", true },
    [STATE_AFFINITY] = { FINDING_SCHEDULING, word_affinity, "the thread's affinity", "affinity",
                         true },
    [STATE_PRIORITY] = { FINDING_SCHEDULING, word_priority, "the thread's priority",
                         "setpriority nice sched_set", true },
    [STATE_LOCALE] = { FINDING_LOCALE, word_text, "the locale for %s", "setlocale" },
    [STATE_SIGNAL_ACTION] = { FINDING_SIGNAL_ACTION, word_action, "the action for %s",
                              "sigaction signal", true },
    [STATE_LIMIT] = { FINDING_RESOURCE_LIMIT, word_limit, "the limit %s", "rlimit ulimit", true },
    [STATE_FOLDER] = { FINDING_FOLDER, word_text, "the working folder", "chdir", true },
    [STATE_UMASK] = { FINDING_UMASK, word_umask, "the umask", "umask", true },
    [STATE_VARIABLE] = { FINDING_VARIABLE, word_variable, "the environment variable %s",
                         "setenv putenv", true },
};

#define NAMED(constant) [constant] = #constant

static const char *name_item(ProcessCheck *check, const LeftState *left)
{
    static const char *const categories[] = {
        NAMED(LC_CTYPE),    NAMED(LC_NUMERIC),   NAMED(LC_TIME),        NAMED(LC_COLLATE),
        NAMED(LC_MONETARY), NAMED(LC_MESSAGES),  NAMED(LC_PAPER),       NAMED(LC_NAME),
        NAMED(LC_ADDRESS),  NAMED(LC_TELEPHONE), NAMED(LC_MEASUREMENT), NAMED(LC_IDENTIFICATION)
    };
    static const char *const resources[] = {
        NAMED(RLIMIT_CPU),      NAMED(RLIMIT_FSIZE), NAMED(RLIMIT_DATA),   NAMED(RLIMIT_STACK),
        NAMED(RLIMIT_CORE),     NAMED(RLIMIT_RSS),   NAMED(RLIMIT_NPROC),  NAMED(RLIMIT_NOFILE),
        NAMED(RLIMIT_MEMLOCK),  NAMED(RLIMIT_AS),    NAMED(RLIMIT_LOCKS),  NAMED(RLIMIT_SIGPENDING),
        NAMED(RLIMIT_MSGQUEUE), NAMED(RLIMIT_NICE),  NAMED(RLIMIT_RTPRIO), NAMED(RLIMIT_RTTIME)
    };
    const char *entry = text_of(check, left->after ?: left->before);

    switch (left->sort) {
    case STATE_SIGNAL_MASK:
    case STATE_SIGNAL_ACTION:
        return check_signal_name(check, (int)left->item);
    case STATE_LOCALE:
        return left->item < G_N_ELEMENTS(categories) ? categories[left->item] ?: "" : "";
    case STATE_LIMIT:
        return left->item < G_N_ELEMENTS(resources) ? resources[left->item] : "";
    case STATE_VARIABLE:
        return check_text(check, "%.*s", (int)strcspn(entry, "="), entry);
    default:
        return "";
    }
}

static bool replaces_foreign_handler(const ProcessCheck *check, const LeftState *left)
{
    const Load *load = load_of_handler(check, left->before);

    return left->sort == STATE_SIGNAL_ACTION && left->before > (uintptr_t)SIG_IGN && load &&
           load->module->plugin != left->blame.plugin;
}

static FindingKind kind_of(const ProcessCheck *check, const LeftState *left)
{
    if (left->is_unsure)
        return FINDING_POSSIBLE_STATE;
    if (left->sort == STATE_LOCALE && left->item == LC_NUMERIC)
        return FINDING_NUMERIC_LOCALE;
    return replaces_foreign_handler(check, left) ? FINDING_REPLACED_HANDLER
                                                 : sorts[left->sort].kind;
}

/* No script can serve a runtime's faults in its place. */
static bool was_asked(ProcessCheck *check, const LeftState *left, FindingKind kind)
{
    const bool takes_faults =
        kind == FINDING_REPLACED_HANDLER && (left->item == SIGSEGV || left->item == SIGBUS ||
                                             left->item == SIGFPE || left->item == SIGILL);

    return culprit_was_asked(check, left->stack, takes_faults ? "" : sorts[left->sort].words,
                             sorts[left->sort].is_set_up);
}

typedef struct {
    const LeftState *first;
    FindingKind kind;
    const char *change; /* from check_text(), so that equal texts have one address */
    GPtrArray *names;
} StateGroup;

static StateGroup *group_of(GArray *groups, const LeftState *left, FindingKind kind,
                            const char *change)
{
    for (guint i = 0; i < groups->len; i++) {
        StateGroup *group = &g_array_index(groups, StateGroup, i);

        if (group->first->sort == left->sort && group->first->stack.value == left->stack.value &&
            group->first->blame.plugin == left->blame.plugin && group->change == change &&
            (group->kind == kind || left->sort == STATE_LOCALE))
            return group;
    }
    g_array_append_vals(groups, &(StateGroup){ left, kind, change, g_ptr_array_new() }, 1);
    return &g_array_index(groups, StateGroup, groups->len - 1);
}

static void write_group(ProcessCheck *check, const StateGroup *group)
{
    const LeftState *left = group->first;
    const guint count = group->names->len, listed = count > NAMES_LISTED ? NAMES_LISTED - 1 : count;
    g_autoptr(GString) names = g_string_new(NULL), what = g_string_new(sorts[left->sort].what);
    Blame blame = left->blame;

    for (guint i = 0; i < listed; i++)
        g_string_append_printf(names, "%s%s",
                               !i               ? ""
                               : i + 1 == count ? " and "
                                                : ", ",
                               (const char *)group->names->pdata[i]);
    if (listed < count)
        g_string_append_printf(names, " and %u more", count - listed);
    g_string_replace(what, "%s", names->str, 1);
    if (was_asked(check, left, group->kind))
        blame.exemption = EXEMPTION_ASKED_FOR;
    check_write_finding(check, &(PendingFinding){ group->kind, blame, left->stack, .count = 1,
                                                  .subject = group->change, .detail = what->str });
}

static void clear_group(void *group)
{
    g_ptr_array_unref(((StateGroup *)group)->names);
}

static int by_item(const void *a, const void *b)
{
    const LeftState *one = a, *other = b;

    return (one->item > other->item) - (one->item < other->item);
}

void state_findings_write(ProcessCheck *check, const GArray *unsorted)
{
    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(StateGroup));
    g_autoptr(GArray) all = g_array_copy((GArray *)unsorted);

    g_array_set_clear_func(groups, clear_group);
    g_array_sort(all, by_item);
    for (guint i = 0; i < all->len; i++) {
        const LeftState *left = &g_array_index(all, LeftState, i);
        ValueWording *word = sorts[left->sort].word;
        const FindingKind kind = kind_of(check, left);
        StateGroup *group =
            group_of(groups, left, kind,
                     check_text(check, "from %s to %s", word(check, left, left->before),
                                word(check, left, left->after)));

        if (kind == FINDING_NUMERIC_LOCALE)
            group->kind = kind;
        g_ptr_array_add(group->names, (char *)name_item(check, left));
    }
    for (guint i = 0; i < groups->len; i++)
        write_group(check, &g_array_index(groups, StateGroup, i));
}
