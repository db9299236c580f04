#include "report/verdict/wording.h"

#include <string.h>

#include "report/text.h"

typedef struct {
    const char *noun, *state; /* for "2 descriptors left open" */
    const char *label, *help;
} Phrases;

#define REORDER_HELP                                                                          \
    "statics die in the reverse order of their construction. Make the mutex a member of the " \
    "object whose destructor locks it, or build it before that object"

static const Phrases phrases[FINDING_KIND_COUNT] = {
    [FINDING_LOST] = { "block", "lost", "allocated", "free it when its last use is over" },
    [FINDING_POSSIBLY_HELD] = { "block", "possibly lost", "allocated",
                                "if nothing keeps it on purpose, free it before the unload" },
    [FINDING_HELD] = { "block", "added to held memory", "allocated",
                       "take it back at unload, or have its holder release it" },
    [FINDING_DESCRIPTOR] = { "descriptor", "left open", "opened",
                             "close it in the plugin's destructor at the latest" },
    [FINDING_MAPPING] = { "mapping", "left mapped", "mapped",
                          "munmap it in the plugin's destructor at the latest" },
    [FINDING_THREAD] = { "thread", "still running", "started",
                         "stop and join it in the plugin's shutdown function or destructor" },
    [FINDING_UNJOINED] = { "thread", "ended and never joined", "started",
                           "join or detach it: until then its stack stays mapped" },
    [FINDING_KEY] = { "pthread key", "not deleted", "created",
                      "call pthread_key_delete in the plugin's destructor" },
    [FINDING_TIMER] = { "timer", "not deleted", "created",
                        "call timer_delete in the plugin's destructor" },
    [FINDING_SIGNAL] = { "signal handler", "left installed", "installed",
                         "keep the action that sigaction returns, and put it back in the plugin's "
                         "destructor" },
    [FINDING_ON_EXIT] = { "on_exit handler", "left registered", "registered",
                          "use atexit, whose handlers dlclose runs and removes" },
    [FINDING_PUTENV] = { "putenv string", "left in the environment", "put there",
                         "use setenv, which makes a copy" },
    [FINDING_PINNED_UNIQUE] = { .help = "compile with -fno-gnu-unique, or hide the symbol with "
                                        "a version script" },
    [FINDING_PINNED_NODELETE] = { .help = "link it without -z nodelete" },
    [FINDING_PINNED_FOR_GOOD] = { .help = "open it without RTLD_NODELETE and RTLD_GLOBAL" },
    [FINDING_PINNED_THREAD] = { .label = "registered",
                                .help = "end that thread before dlclose, or give the thread_local "
                                        "a type with no destructor" },
    [FINDING_PINNED_NEEDED] = { .help = "close that library first; one that never unloads keeps "
                                        "this one for good" },
    [FINDING_MUTEX_DESTROYED] = { .label = "locked", .help = REORDER_HELP },
    [FINDING_MUTEX_IN_STATIC] = { .label = "locked", .help = REORDER_HELP },
    [FINDING_MUTEX_FREED] = { .label = "locked",
                              .help = "free the mutex last, after all that locks it" },
    [FINDING_STREAM_BUFFER] = { "stream buffer", "left in use", "set",
                                "close the stream, or call setvbuf with _IONBF, before the "
                                "unload" },
    [FINDING_SIGNAL_STACK] = { "signal stack", "left installed", "installed",
                               "keep the stack that sigaltstack returns, and put it back in that "
                               "thread" },
    [FINDING_COOKIE_STREAM] = { "fopencookie stream", "left open", "opened",
                                "fclose it in the plugin's destructor at the latest" },
};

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

static void append_amount(GString *text, const Finding *finding)
{
    const Phrases *phrase = &phrases[finding->kind];
    const int64_t count = share(finding, finding->count);
    const bool is_stream = finding->kind == FINDING_DESCRIPTOR && *finding->detail;
    g_autofree char *things = wording_count(count, is_stream ? "stream" : phrase->noun);
    g_autofree char *bytes = wording_bytes(share(finding, finding->bytes));

    if (!finding_is_heap(finding->kind) && finding->kind != FINDING_MAPPING)
        g_string_append_printf(text, "%s %s", things, phrase->state);
    else if (count == 1)
        g_string_append_printf(text, "%s %s", bytes, phrase->state);
    else
        g_string_append_printf(text, "%s in %s %s", bytes, things, phrase->state);
}

static void append_growth(GString *text, const Finding *finding)
{
    g_autofree char *bytes = wording_bytes(finding->bytes);

    g_string_append_printf(text, "held memory grows from load to load, and has come to %s", bytes);
}

static void append_pin(GString *text, const Finding *finding)
{
    g_string_append(text, "dlclose did not unload it, because ");
    if (finding->kind == FINDING_PINNED_UNIQUE)
        g_string_append_printf(text, "it defines the unique symbol `%s`%s%s%s", finding->subject,
                               *finding->detail ? " and " : "", finding->detail,
                               *finding->detail ? " more" : "");
    else if (finding->kind == FINDING_PINNED_NODELETE)
        g_string_append(text, "it is marked NODELETE");
    else if (finding->kind == FINDING_PINNED_FOR_GOOD)
        g_string_append(text, "it was opened with RTLD_NODELETE, or the host uses its symbols");
    else if (finding->kind == FINDING_PINNED_THREAD)
        g_string_append_printf(text, "%s has a thread_local destructor pending", finding->subject);
    else if (*finding->subject)
        g_string_append_printf(text, "%s needs it", finding->subject);
    else
        g_string_append(text, "another library has bound to its symbols");
}

static void append_mutex(GString *text, const Finding *finding)
{
    if (finding->kind == FINDING_MUTEX_FREED)
        g_string_append(text, "a mutex is locked inside a block that has been freed,");
    else if (finding->kind == FINDING_MUTEX_IN_STATIC)
        g_string_append_printf(text,
                               "a mutex is locked inside `%s`, a static that is already destroyed,",
                               finding->subject);
    else if (*finding->subject)
        g_string_append_printf(text, "the mutex in `%s` is locked after it was destroyed,",
                               finding->subject);
    else
        g_string_append(text, "a mutex is locked after it was destroyed,");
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
    const char *target = *finding->subject ? finding->subject : "its argument";

    if (finding->kind == FINDING_THREAD)
        add_note(wording, "its code, `%s`, is unmapped: the host crashes when it next runs",
                 target);
    else if (finding->kind == FINDING_KEY)
        add_note(wording,
                 "its destructor, `%s`, is unmapped: the host crashes when a thread that "
                 "has a value under the key ends",
                 target);
    else if (finding->kind == FINDING_TIMER)
        add_note(wording, "its function, `%s`, is unmapped: the host crashes when it fires",
                 target);
    else if (finding->kind == FINDING_SIGNAL)
        add_note(wording, "`%s` is unmapped: the host crashes at the next %s", target,
                 finding->detail);
    else if (finding->kind == FINDING_ON_EXIT)
        add_note(wording, "`%s` is unmapped: the host crashes when it exits", target);
    else if (finding->kind == FINDING_STREAM_BUFFER)
        add_note(wording, "`%s` is unmapped: the host crashes when it next uses the stream",
                 target);
    else if (finding->kind == FINDING_SIGNAL_STACK)
        add_note(wording, "`%s` is unmapped: the host crashes when a handler next runs on it",
                 target);
    else if (finding->kind == FINDING_COOKIE_STREAM)
        add_note(wording,
                 "`%s` is unmapped: the host crashes when the stream is next used or flushed",
                 target);
    else
        add_note(wording, "the string for %s is unmapped: the host can crash in any getenv",
                 target);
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
    else if (finding->kind == FINDING_HELD)
        add_note(wording, "it does not count as lost, since %s held it after the unload",
                 finding->subject);
    else if (finding->kind == FINDING_DESCRIPTOR && *finding->subject)
        add_note(wording, "it is open on %s", finding->subject);
    else if (finding->kind == FINDING_MAPPING && *finding->subject)
        add_note(wording, "the static %s held it until the unload", finding->subject);
    else if (finding->flags & FINDING_DANGLES)
        explain_dangling(wording, finding);
    else if (finding_is_mutex(finding->kind) && *finding->detail)
        add_note(wording, "%s", finding->detail);
    else if (finding->kind == FINDING_KEY && !(finding->flags & FINDING_AT_EXIT))
        add_note(wording, "a process has only 1,024 keys");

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
    const bool is_pin = finding_is_pin(finding->kind);
    GString *text = g_string_new(NULL);

    if (is_pin)
        append_pin(text, finding);
    else if (finding->flags & FINDING_GROWN)
        append_growth(text, finding);
    else if (finding_is_mutex(finding->kind))
        append_mutex(text, finding);
    else
        append_amount(text, finding);
    if (finding->kind == FINDING_SIGNAL)
        g_string_append_printf(text, " for %s", finding->detail);
    if (!is_pin && !(finding->flags & FINDING_GROWN))
        append_recurrence(text, plugin, finding);

    Wording wording = { g_string_free(text, false), g_ptr_array_new_with_free_func(g_free),
                        phrases[finding->kind].help, phrases[finding->kind].label ?: "seen",
                        finding->kind == FINDING_MUTEX_IN_STATIC ? "built" : "destroyed" };
    explain(&wording, verdict->profile, finding);
    return wording;
}

void wording_clear(Wording *wording)
{
    g_free(wording->message);
    g_ptr_array_unref(wording->notes);
}
