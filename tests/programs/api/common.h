#ifndef API_COMMON_H
#define API_COMMON_H

#include <plugprof.h>

#include "work.h"

/* `call` passes `&error`. */
#define MUST(call)                                \
    do {                                          \
        PlugprofError error;                      \
        if ((call) != 0) {                        \
            say("%s: %s\n", #call, error.reason); \
            _exit(70);                            \
        }                                         \
    } while (0)

/* Prints "LABEL CODE: REASON". */
#define SHOW(label, call)                                                             \
    do {                                                                              \
        PlugprofError error;                                                          \
        const int code = (call);                                                      \
        say("%s %s: %s\n", label, code ? strerrorname_np(code) : "OK", error.reason); \
    } while (0)

#endif
