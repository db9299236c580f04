/* One symtab or dynsym, read in place. Once found, a table can be read by any number of threads. */
#ifndef PLUGPROF_SYMBOLS_ELF_SYMBOL_TABLE_H
#define PLUGPROF_SYMBOLS_ELF_SYMBOL_TABLE_H

#include <gelf.h>

#include "symbols/image.h"

/* All zeros is an empty table. It lives as long as its Elf. */
typedef struct {
    Elf_Data *entries;
    unsigned count;
    const char *strings;
    size_t strings_size;
    bool is_dynamic;
} SymbolTable;

/* Either data may be NULL. */
SymbolTable symbol_table_from_data(Elf *elf, Elf_Data *entries, const Elf_Data *strings,
                                   bool is_dynamic);
/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
SymbolTable symbol_table_from_section(Elf *elf, unsigned type);

/* "" if `offset` is out of range. */
const char *symbol_table_string(const SymbolTable *table, uint64_t offset);
/* False unless the entry defines something that has an address. */
bool symbol_table_definition(const SymbolTable *table, unsigned index, GElf_Sym *entry);
/* What callers are told about an entry; the name loses any "@VERSION". */
ImageSymbol symbol_table_describe(const SymbolTable *table, const GElf_Sym *entry);

#endif
