/* Words for the answer to a visit. */
#ifndef PLUGPROF_RECORDER_SOURCES_AGENT_REPLY_H
#define PLUGPROF_RECORDER_SOURCES_AGENT_REPLY_H

#include "recorder/sources/agent/control_socket.h"

/* Makes the visit's message a reply with no values. */
void control_request_set_reply(ControlRequest *visit, int code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

#endif
