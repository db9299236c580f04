/* Where plugprof's own files are: found from the program's place, so that a prefix can be moved. */
#ifndef PLUGPROF_CLI_INSTALL_H
#define PLUGPROF_CLI_INSTALL_H

#include <glib.h>

#include "arch/arch.h"

#define AGENT_FILE "libplugprof-agent.so"

/* The path of `name` in the private folder for that architecture, or NULL and an error. `arch`
 * may be that of arch_32bit(), and so NULL. */
char *install_find(const char *name, const Arch *arch, GError **error);

/* The folder that holds one such folder for each platform. */
char *install_private_folder(void);

#endif
