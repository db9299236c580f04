/* The running processes that a recording begins with, and the injection of their agents. */
#ifndef PLUGPROF_RECORDER_SESSION_ATTACHMENT_H
#define PLUGPROF_RECORDER_SESSION_ATTACHMENT_H

#include "recorder/model/options.h"

typedef struct {
    GArray *children;      /* the pid_t of each descendant that is taken too */
    GPtrArray *injections; /* empty without --inject */
    const RecorderOptions *options;
} Attachment;

/* With --inject, this loads the agents. Only a refusal by the host itself is an error. */
bool attachment_init(Attachment *attachment, pid_t host, const RecorderOptions *options,
                     GError **error);
void attachment_clear(Attachment *attachment);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attachment, attachment_clear)

/* Has each agent join. With `serve`, which answers the agents, they do so one after another. */
bool attachment_join(Attachment *attachment, const char *socket_name, void (*serve)(void *),
                     void *data, GError **error);
/* Serves until all have joined. */
void attachment_await(Attachment *attachment, void (*serve)(void *), void *data);
/* Tells the user how long their threads were stopped. */
void attachment_announce(const Attachment *attachment);

#endif
