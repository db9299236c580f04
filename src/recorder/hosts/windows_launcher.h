/* How a Windows program is started. */
#ifndef PLUGPROF_RECORDER_HOSTS_WINDOWS_LAUNCHER_H
#define PLUGPROF_RECORDER_HOSTS_WINDOWS_LAUNCHER_H

#include <glib.h>

/* The program to put before it, or NULL and an error. It also sets our environment so that the file
 * `dll` is what gets loaded and, unless the user has chosen otherwise, so that the launcher prints
 * only why a DLL cannot be loaded. */
char *windows_launcher_prepare(const char *dll, GError **error);

#endif
