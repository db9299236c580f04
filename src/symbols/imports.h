/* Where a file's code finds the functions that it imports. */
#ifndef PLUGPROF_SYMBOLS_IMPORTS_H
#define PLUGPROF_SYMBOLS_IMPORTS_H

#include "symbols/facts.h"

/* As image_import_slots(). */
void imports_find(Elf *elf, const Facts *facts, bool (*is_wanted)(const char *name),
                  ImageImports *imports);

#endif
