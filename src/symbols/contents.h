/* What a file has at an address, by its sections and relocations. For image.c. */
#ifndef PLUGPROF_SYMBOLS_CONTENTS_H
#define PLUGPROF_SYMBOLS_CONTENTS_H

#include "symbols/symbol_table.h"

/* These do what the image_ functions of the same names do. */
ImageContent contents_at(Elf *elf, uint64_t address);
bool contents_points_to_itself(Elf *elf, uint64_t address);
bool contents_takes_address(Elf *elf, const SymbolTable *dynsym, uint64_t address);

#endif
