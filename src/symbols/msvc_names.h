/* The names that Microsoft's C++ compiler gives, which llvm-undname decodes. Thread-safe. */
#ifndef PLUGPROF_SYMBOLS_MSVC_NAMES_H
#define PLUGPROF_SYMBOLS_MSVC_NAMES_H

#include <stdbool.h>

#define MSVC_DEMANGLER "llvm-undname"

static inline bool is_msvc_symbol(const char *symbol)
{
    return *symbol == '?';
}

/* NULL if it is not valid, or if there is no demangler. Free with g_free(). */
char *msvc_demangle(const char *symbol);
/* Whether the demangler has been needed, and could not be run. */
bool msvc_demangler_is_missing(void);

#endif
