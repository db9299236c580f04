/* Demangled names, cut down to what tells functions apart. */
#ifndef PLUGPROF_PROFILE_SHORT_NAME_H
#define PLUGPROF_PROFILE_SHORT_NAME_H

/* `name` without template arguments and parameters: "std::vector<>::push_back". Free with
 * g_free(). */
char *function_short_name(const char *name);

#endif
