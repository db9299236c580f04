/* Opening a file whose name someone else controls. */
#ifndef PLUGPROF_SYMBOLS_REGULAR_FILE_H
#define PLUGPROF_SYMBOLS_REGULAR_FILE_H

/* A descriptor for reading, or -1 with errno set. Anything but a regular file is refused without
 * being opened: opening a FIFO would block, and opening a device can have effects. */
int regular_file_open(const char *path);

#endif
