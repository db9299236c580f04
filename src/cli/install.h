/* Where plugprof's own files are: found from the program's place, so that a prefix can be moved. */
#ifndef PLUGPROF_CLI_INSTALL_H
#define PLUGPROF_CLI_INSTALL_H

#include <glib.h>
#include <stdbool.h>

#define AGENT_FILE "libplugprof-agent.so"

/* The path of `name` in the private folder for that word size, or NULL and an error. */
char *install_find(const char *name, unsigned word_size, GError **error);

/* An entry for LD_PRELOAD that gives each process the build of `name` for its own word size. */
typedef struct {
    char *entry;
    char *link; /* a temporary one that the entry goes through, or NULL */
} Preload;

bool preload_init(Preload *preload, const char *name, GError **error);
void preload_clear(Preload *preload);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Preload, preload_clear)

#endif
