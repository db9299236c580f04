#include "recorder/sources/agent/activation.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "recorder/modules/address_space.h"
#include "wire/socket.h"

static bool write_switch(pid_t pid, uint64_t address, const char *socket_name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    const int memory = open(path, O_WRONLY | O_CLOEXEC);
    AgentSwitch wanted = { AGENT_UNDECIDED };

    if (memory < 0)
        return false;
    g_strlcpy(wanted.socket_name, socket_name, sizeof wanted.socket_name);

    const bool written =
        pwrite(memory, wanted.socket_name, sizeof wanted.socket_name,
               (off_t)(address + offsetof(AgentSwitch, socket_name))) ==
            sizeof wanted.socket_name &&
        pwrite(memory, &wanted, sizeof wanted.mode, (off_t)address) == sizeof wanted.mode;
    close(memory);
    return written;
}

bool agent_is_preloaded(pid_t pid)
{
    g_autofree char *maps = procfs_read(pid, "maps", NULL);

    return maps &&
           (strstr(maps, "/libplugprof-agent.so") || strstr(maps, "/libplugprof-inject.so"));
}

bool activate_agent(Process *process, const char *socket_name)
{
    ImageSymbol symbol;

    for (EACH_LOAD(load, process->space)) {
        if (load->module->is_agent &&
            image_find_symbol(load->module->image, AGENT_SWITCH_SYMBOL, &symbol))
            return write_switch(process->pid, load->bias + symbol.address, socket_name);
    }
    return false;
}
