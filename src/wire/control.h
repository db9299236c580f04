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

/* Arguments are `values` in order, then `text`. */
typedef enum {
    CONTROL_START = CONTROL_FIRST_OF_API, /* START_ flags, an output that was asked for */
    CONTROL_STOP,
    CONTROL_FLUSH,
    CONTROL_LEAVE,       /* whether the process is exiting, its status */
    CONTROL_CHECK_BEGIN, /* tid, Link.failed_waits, name */
    CONTROL_CHECK_END,   /* tid, Link.failed_waits -> blocks, bytes */

    /* From outside. The pid that the user named -> whether anything changed, the file. */
    CONTROL_RESUME,
    CONTROL_PAUSE,
    CONTROL_DUMP,

    CONTROL_CPU_START, /* START_ flags, file */
    CONTROL_CPU_ARM,   /* START_ flags, the name of the files that CONTROL_CPU_TOGGLE numbers */
    CONTROL_CPU_TOGGLE,
    CONTROL_CPU_FLUSH,
    CONTROL_CPU_STOP,
    CONTROL_CPU_IS_ON,
    CONTROL_CPU_STATE,  /* -> Unix time of the start, samples, file */
    CONTROL_HEAP_START, /* dumps so far, prefix */
    CONTROL_HEAP_IS_ON,
    CONTROL_HEAP_DUMP,  /* whether the process is exiting, reason -> the line to print */
    CONTROL_HEAP_CHECK, /* -> the bytes to allocate before the next check, and a dump's line */
    CONTROL_HEAP_TEXT,  /* -> its size, and a file that holds it */
    CONTROL_HEAP_STOP,  /* -> dumps so far */
} ControlKind;

enum { START_CHOSEN_THREADS = 1 << 0, START_NEEDS_HEAP = 1 << 1 };

enum {
    NOTE_REGION_BEGIN = NOTE_FIRST_OF_API, /* region; the text is its name */
    NOTE_REGION_END,                       /* region */
    NOTE_POOL_ALLOCATED,                   /* pool */
    NOTE_POOL_FREED,                       /* pool, without a size */
    NOTE_POOL_RESET,                       /* pool, without a block */
};

enum { REQUEST_CHOOSE_THREAD = REQUEST_FIRST_OF_API }; /* tid, whether it is chosen */

#endif
