/* Finds the definitions of a name in one symbol table. */
#ifndef PLUGPROF_SYMBOLS_ELF_NAME_INDEX_H
#define PLUGPROF_SYMBOLS_ELF_NAME_INDEX_H

#include "symbols/elf/symbol_table.h"

typedef struct NameIndex NameIndex;

/* Free it with g_free(). */
NameIndex *name_index_new(const SymbolTable *table);
/* Calls `func` for each, in the table's order, and returns false as soon as that does. */
bool name_index_foreach(const NameIndex *index, const char *name, ImageSymbolFunc *func,
                        void *data);

#endif
