/* Starts a program so that the host does not notice: no SIGCHLD, no child that wait() returns, and
 * none of its descriptors held open. Not thread-safe. Everything here changes errno. */
#ifndef PLUGPROF_AGENT_API_SPAWN_H
#define PLUGPROF_AGENT_API_SPAWN_H

#define SPAWNED_VARIABLE "PLUGPROF_SERVING" /* is set in the program */

/* Runs argv[0] in a session of its own, with `fd` as SERVE_FD and without the LD_ variables.
 * Returns 0 or an errno value; a failed exec sends its errno value as an int through `fd` instead.
 */
int spawn_detached(const char *const *argv, int fd);

/* Once the program is exiting: takes away the process that stood between it and the host, if one
 * was needed. Otherwise that process ends after the host. */
void spawn_clean_up(void);

#endif
