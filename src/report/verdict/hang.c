#include "report/verdict/hang.h"

#include <string.h>

#include "profile/short_name.h"
#include "report/text.h"
#include "report/verdict/wording.h"

enum { CALLS_SHOWN = 32, LONGEST_NAME = 100, COMMAND_WIDTH = 200 };

static const HungThreadRecord *hung_thread(const Profile *profile, guint index)
{
    return &g_array_index(profile->hung_threads, HungThreadRecord, index);
}

static double seconds_allowed(const Profile *profile)
{
    return (double)hung_thread(profile, 0)->timeout / 1e9;
}

static unsigned count_deadlocks(const Profile *profile)
{
    unsigned count = 0;

    for (guint i = 0; i < profile->hung_threads->len; i++)
        count = MAX(count, hung_thread(profile, i)->deadlock);
    return count;
}

char *describe_hang(const Profile *profile)
{
    bool has_host = false;

    if (!profile->hung_threads->len)
        return NULL;
    for (guint i = 0; i < profile->hung_threads->len; i++) {
        const ThreadRecord *thread = profile_thread(profile, hung_thread(profile, i)->thread);

        has_host |= profile_process(profile, thread->process)->is_host;
    }

    const unsigned count = count_deadlocks(profile);
    g_autofree char *deadlocks = wording_count(count, "deadlock");
    return g_strdup_printf("%s still running after %g s%s%s, and --timeout ended the run",
                           has_host ? "the host was" : "processes that the host had started were",
                           seconds_allowed(profile), count ? ", with " : "",
                           count ? deadlocks : "");
}

typedef struct {
    const Profile *profile;
    const Terminal *terminal;
    unsigned calls;
} CallPrinter;

static void print_call(const ProfileCall *call, void *data)
{
    CallPrinter *printer = data;
    const ProfileModule *module = profile_module(printer->profile, call->module);

    if (printer->calls++ >= CALLS_SHOWN)
        return;

    g_autofree char *place = text_place(call->file, call->line);
    g_autofree char *name = strlen(call->function) > LONGEST_NAME
                                ? function_short_name(call->function)
                                : g_strdup(call->function);
    terminal_say(printer->terminal, module->role == MODULE_PLUGIN ? STYLE_PLAIN : STYLE_FAINT,
                 "      %s%s%s%s%s", name, *place ? "  " : "", place, call->module ? "  " : "",
                 call->module ? module->name : "");
}

static void print_thread(const Profile *profile, const HungThreadRecord *hung, unsigned alike,
                         const Terminal *terminal)
{
    const ThreadRecord *thread = profile_thread(profile, hung->thread);
    g_autofree char *more = wording_count(alike, "more thread");
    g_autofree char *deadlock = g_strdup_printf("deadlock %u: ", hung->deadlock);
    CallPrinter printer = { profile, terminal };

    terminal_say(terminal, hung->deadlock ? STYLE_BAD : STYLE_PLAIN, "  %sthread %u (%s) %s%s%s",
                 hung->deadlock ? deadlock : "", thread->tid, thread->name, hung->doing,
                 alike ? "; the same for " : "", alike ? more : "");
    profile_foreach_call(profile, hung->stack, print_call, &printer);
    if (printer.calls > CALLS_SHOWN)
        terminal_say(terminal, STYLE_FAINT, "      ... %u more frames",
                     printer.calls - CALLS_SHOWN);
    if (!hung->stack)
        terminal_say(terminal, STYLE_FAINT, "      (its stack could not be read)");
}

static void print_process(const ProcessRecord *process, const Terminal *terminal)
{
    g_autofree char *printable = text_printable(process->command);
    g_autofree char *command = text_fit(printable, COMMAND_WIDTH, false);

    terminal_say(terminal, STYLE_HEADING, "at the timeout, in process %u: %s", process->pid,
                 command);
}

/* A thread that another waits for is named there, and so must be shown. Text is interned. */
static char *likeness(const Profile *profile, const HungThreadRecord *hung, GHashTable *awaited)
{
    return g_strdup_printf(
        "%u %u %p %u", profile_thread(profile, hung->thread)->process, hung->stack,
        (const void *)hung->doing,
        g_hash_table_contains(awaited, GUINT_TO_POINTER(hung->thread)) ? hung->thread : 0);
}

void hang_print(const Profile *profile, const Terminal *terminal)
{
    g_autoptr(GHashTable) awaited = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Terminal unwrapped = { terminal->out, 0, terminal->has_colour };
    const guint total = profile->hung_threads->len;
    uint32_t process = 0;

    for (guint i = 0; i < total; i++)
        g_hash_table_add(awaited, GUINT_TO_POINTER(hung_thread(profile, i)->awaited));
    for (guint i = 0; i < total; i++) {
        char *key = likeness(profile, hung_thread(profile, i), awaited);
        const unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));

        g_hash_table_insert(counts, key, GUINT_TO_POINTER(count + 1));
    }
    for (guint i = 0; i < total; i++) {
        const HungThreadRecord *hung = hung_thread(profile, i);
        g_autofree char *key = likeness(profile, hung, awaited);
        const unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));

        if (!g_hash_table_remove(counts, key))
            continue;
        if (profile_thread(profile, hung->thread)->process != process) {
            process = profile_thread(profile, hung->thread)->process;
            print_process(profile_process(profile, process), &unwrapped);
        }
        print_thread(profile, hung, count - 1, &unwrapped);
    }
    if (total)
        (void)fputc('\n', terminal->out);
}

static json_t *json_of_thread(const Profile *profile, const HungThreadRecord *hung)
{
    const ThreadRecord *thread = profile_thread(profile, hung->thread);
    const ProcessRecord *process = profile_process(profile, thread->process);

    return json_pack("{sI so sI so so so so so}", "pid", (json_int_t)process->pid, "command",
                     json_of_text(process->command), "tid", (json_int_t)thread->tid, "name",
                     json_of_text(thread->name), "doing", json_of_text(hung->doing), "waits_for",
                     hung->awaited ? json_integer(profile_thread(profile, hung->awaited)->tid)
                                   : json_null(),
                     "deadlock", hung->deadlock ? json_integer(hung->deadlock) : json_null(),
                     "stack", json_of_stack(profile, hung->stack));
}

json_t *json_of_hang(const Profile *profile)
{
    g_autofree char *message = describe_hang(profile);
    if (!message)
        return NULL;

    json_t *threads = json_array();
    for (guint i = 0; i < profile->hung_threads->len; i++)
        json_array_append_new(threads, json_of_thread(profile, hung_thread(profile, i)));
    return json_pack("{ss sf sI so}", "message", message, "timeout", seconds_allowed(profile),
                     "deadlocks", (json_int_t)count_deadlocks(profile), "threads", threads);
}
