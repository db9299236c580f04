/* The DWARF that MinGW and clang put into a PE file. Not thread-safe. */
#ifndef PLUGPROF_SYMBOLS_PE_DWARF_H
#define PLUGPROF_SYMBOLS_PE_DWARF_H

#include "symbols/image.h"
#include "symbols/pe/pe_file.h"

typedef struct PeDwarf PeDwarf;

/* NULL if the file has none. Both arguments must outlive it. */
PeDwarf *pe_dwarf_new(const PeFile *pe, const ImageOrigin *origin);
void pe_dwarf_free(PeDwarf *dwarf);

/* As debug_info_describe(). */
bool pe_dwarf_describe(PeDwarf *dwarf, uint64_t address, const char *symbol, SourceLevelFunc *func,
                       void *data);

#endif
