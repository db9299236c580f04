/* Calls to the recorder, which keeps their state and ends when it is no longer in use. All return
 * as the API's calls do, and keep errno. */
#ifndef PLUGPROF_AGENT_API_CLIENT_H
#define PLUGPROF_AGENT_API_CLIENT_H

#include "agent/api/launch.h"

typedef struct {
    MessageKind kind;
    uint64_t values[3];   /* the arguments, and then the results */
    const char *text;     /* or NULL */
    const Launch *launch; /* for where there is no recorder; with NULL that is ESRCH */
    bool needs_heap;
    char *answer; /* if not NULL, gets the reply's text in place of the error */
    size_t answer_size;
    int *received; /* if not NULL, gets the reply's descriptor or -1 */
} Call;

int client_call(Call *call, PlugprofError *error);
/* The same with no lock and no launch, so a signal handler may make it. */
int client_call_unlocked(Call *call, PlugprofError *error);

int client_choose_thread(bool chosen, PlugprofError *error);
/* Takes back the choice of every thread. */
void client_forget_threads(void);

/* Gives up all that this process has started, and waits until its files are complete. Errors go to
 * standard error. Only client_exit() is for signal handlers too. */
void client_exit(int status);
void client_unload(void);

/* Has those two tell the recorder even if no call has been made. */
void client_expect_exit(void);

#endif
