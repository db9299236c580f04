/* The descriptors that we inherit are meant for the host. If we kept them open too, the other end
 * of a pipe would not see the host close it. */
#ifndef PLUGPROF_CLI_DESCRIPTORS_H
#define PLUGPROF_CLI_DESCRIPTORS_H

/* Before anything is opened. Leaves out standard error, and each descriptor that one of our own
 * arguments names, such as "-" or /dev/fd/3. */
void descriptors_note_inherited(char **argv);
/* Once the host has been started. */
void descriptors_release_inherited(void);

#endif
