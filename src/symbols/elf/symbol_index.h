/* An image's symbols by address. Once built, it can be read by any number of threads. */
#ifndef PLUGPROF_SYMBOLS_ELF_SYMBOL_INDEX_H
#define PLUGPROF_SYMBOLS_ELF_SYMBOL_INDEX_H

#include "symbols/elf/symbol_table.h"

typedef struct SymbolIndex SymbolIndex;

SymbolIndex *symbol_index_new(const SymbolTable *dynsym, const SymbolTable *symtab);
void symbol_index_free(SymbolIndex *index);

/* The symbol whose extent covers `address`; of several aliases, the one that callers write. */
bool symbol_index_find(const SymbolIndex *index, uint64_t address, ImageSymbol *symbol);
/* The last symbol at or before `address`, if it has no size and is no part of one that has. */
bool symbol_index_find_label(const SymbolIndex *index, uint64_t address, ImageSymbol *symbol);

#endif
