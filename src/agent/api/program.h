/* Finds the plugprof program from this library's own place, so that a prefix can be moved. */
#ifndef PLUGPROF_AGENT_API_PROGRAM_H
#define PLUGPROF_AGENT_API_PROGRAM_H

#define PROGRAM_VARIABLE "PLUGPROF_PROGRAM"

/* Where the program should be. Valid until the next call; not thread-safe. Changes errno. */
const char *program_path(void);

#endif
