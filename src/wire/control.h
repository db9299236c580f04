/* How a recording is steered: by the API, by gperftools' functions and by `plugprof control`. */
#ifndef PLUGPROF_WIRE_CONTROL_H
#define PLUGPROF_WIRE_CONTROL_H

#include "wire/session.h"
#include "wire/socket.h"

/* An agent starts its own recorder as `plugprof serve PID PURPOSE OUTPUT OPTIONS WHY_NO_HEAP`; the
 * last three may be empty. That answers on SERVE_FD with one ControlMessage: an error, or in `text`
 * the name of its socket, a NUL and any caveat. If it needs ptrace, a message with the code
 * SERVE_WANTS_TO_TRACE and its pid comes first, and it waits for a byte in reply. */
#define SERVE_COMMAND "serve"
enum { SERVE_FD = 3, SERVE_WANTS_TO_TRACE = -1 };

#define OUTPUT_VARIABLE "PLUGPROF_OUTPUT"
#define OPTIONS_VARIABLE "PLUGPROF_OPTIONS"

/* Why a recorder runs. The first two last as long as the host, the others while they are in use. */
typedef enum {
    PURPOSE_COMMAND = '-', /* the user started it */
    PURPOSE_RUN = 'r',     /* PLUGPROF_OUTPUT */
    PURPOSE_WINDOW = 'w',  /* plugprof_start() */
    PURPOSE_CHECK = 'c',   /* plugprof_check_begin(); it keeps no file */
    PURPOSE_GPERFTOOLS = 'g',
} Purpose;

/* In a reply, values[REPLY_IS_LAST] says that the recorder is exiting; the descriptor that comes
 * with it is then its pidfd. A reply's text after a success is a caveat. */
enum { REPLY_IS_LAST = 3 };

enum { START_CHOSEN_THREADS = 1 << 0, START_NEEDS_HEAP = 1 << 1 };

#endif
