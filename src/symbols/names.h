/* From the linker's names to the programmer's. */
#ifndef PLUGPROF_SYMBOLS_NAMES_H
#define PLUGPROF_SYMBOLS_NAMES_H

#include "symbols/image.h"

/* Whether this looks like a C++ or Rust symbol. */
bool name_is_mangled(const char *symbol);

/* Whether a user means `symbol` by `name`. A C++ function also goes by its name without the
 * parameters. */
bool symbol_is_named(const char *symbol, const char *name);

/* As demangle(), but a compiler's clone, such as f.cold or f.isra.0, is named as its original. */
char *name_of_function(const char *symbol);
/* Calls `func` with `level`, its function named after `symbol`. */
void source_level_emit(SourceLevel level, const char *symbol, SourceLevelFunc *func, void *data);

#endif
