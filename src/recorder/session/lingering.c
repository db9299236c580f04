#include "recorder/session/lingering.h"

#include <unistd.h>

#include "symbols/tool.h"

static bool is_service(ProcessTable *processes, pid_t pid)
{
    const Process *known = process_table_find(processes, pid);
    g_autofree char *command = known ? NULL : procfs_command(pid);

    return known ? known->is_service : command && is_known_service(command);
}

bool only_services_linger(ProcessTable *processes)
{
    g_autoptr(GPtrArray) running = process_table_running(processes);

    for (guint i = 0; i < running->len; i++)
        if (!((const Process *)running->pdata[i])->is_service)
            return false;

    /* Without perf events, the table lacks those that have no agent. */
    g_autoptr(GArray) children = procfs_children(getpid());
    for (guint i = 0; children && i < children->len; i++) {
        const pid_t pid = g_array_index(children, pid_t, i);

        if (!is_tool(pid) && !is_service(processes, pid))
            return false;
    }
    return children;
}
