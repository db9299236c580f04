#include "recorder/session/attachment.h"

#include <unistd.h>

#include "recorder/inject/inject.h"

static GArray *list_descendants(pid_t host)
{
    GArray *pids = procfs_processes();

    for (guint i = pids ? pids->len : 0; i-- > 0;) {
        const pid_t pid = g_array_index(pids, pid_t, i);

        if (pid == host || !procfs_descends_from(pid, host) ||
            procfs_descends_from(pid, getpid()) || !procfs_is_running(pid))
            g_array_remove_index(pids, i);
    }
    return pids;
}

bool attachment_init(Attachment *attachment, pid_t host, const RecorderOptions *options,
                     GError **error)
{
    GArray *children = options->children ? list_descendants(host) : NULL;

    *attachment = (Attachment){ children, g_ptr_array_new_with_free_func(injection_free), options };
    if (!options->inject_from)
        return true;

    Injection *first = injection_new(host, options->inject_from, error);
    if (!first)
        return false;
    g_ptr_array_add(attachment->injections, first);
    for (guint i = 0; children && i < children->len; i++) {
        g_autoptr(GError) refusal = NULL;
        Injection *injection =
            injection_new(g_array_index(children, pid_t, i), options->inject_from, &refusal);

        if (injection)
            g_ptr_array_add(attachment->injections, injection);
        else
            options->say(refusal->message);
    }
    return true;
}

void attachment_clear(Attachment *attachment)
{
    g_clear_pointer(&attachment->children, g_array_unref);
    g_clear_pointer(&attachment->injections, g_ptr_array_unref);
}

bool attachment_join(Attachment *attachment, const char *socket_name, void (*serve)(void *),
                     void *data, GError **error)
{
    for (guint i = 0; i < attachment->injections->len; i++) {
        Injection *injection = attachment->injections->pdata[i];
        g_autoptr(GError) refusal = NULL;

        if (!injection_begin_joining(injection, socket_name, i ? &refusal : error) && !i)
            return false;
        if (refusal)
            attachment->options->say(refusal->message);
        while (serve && !injection_is_over(injection))
            serve(data);
    }
    return true;
}

void attachment_await(Attachment *attachment, void (*serve)(void *), void *data)
{
    for (guint i = 0; i < attachment->injections->len; i++)
        while (!injection_is_over(attachment->injections->pdata[i]))
            serve(data);
}

void attachment_announce(const Attachment *attachment)
{
    const guint count = attachment->injections->len;
    Timestamp longest = 0;

    for (guint i = 0; i < count; i++)
        longest = MAX(longest, injection_pause(attachment->injections->pdata[i]));

    g_autofree char *line =
        count > 1 ? g_strdup_printf("injected the agent into %u processes, which stopped one "
                                    "thread of each for at most %.1f ms",
                                    count, (double)longest / MILLISECOND)
                  : g_strdup_printf("injected the agent, which stopped one thread for %.1f ms",
                                    (double)longest / MILLISECOND);
    if (count)
        attachment->options->say(line);
}
