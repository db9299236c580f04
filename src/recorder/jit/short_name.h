#ifndef PLUGPROF_RECORDER_JIT_SHORT_NAME_H
#define PLUGPROF_RECORDER_JIT_SHORT_NAME_H

/* A runtime's name for a function as Namespace.Type.Method: without signature, assembly or tier.
 * A name of no known shape is kept. The result is UTF-8; free it with g_free(). */
char *short_name(const char *name);

#endif
