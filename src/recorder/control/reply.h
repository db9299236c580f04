/* Words for the answer to a visit. */
#ifndef PLUGPROF_RECORDER_CONTROL_REPLY_H
#define PLUGPROF_RECORDER_CONTROL_REPLY_H

#include "recorder/agents/door.h"

/* Makes the visit's message a reply with no values. */
void visit_set_reply(Visit *visit, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

#endif
