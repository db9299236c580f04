/* What the loader would learn from a file. It needs program headers alone. */
#ifndef PLUGPROF_SYMBOLS_FACTS_H
#define PLUGPROF_SYMBOLS_FACTS_H

#include "symbols/symbol_table.h"

typedef struct {
    ImageFacts shown;
    SymbolTable dynsym;
    uint64_t plt_got; /* the address that a PLT of 32-bit code counts from */

    /* What `shown` points to: copies, since the file may change. */
    GStringChunk *strings;
    GArray *segments;
    GPtrArray *needed;
} Facts;

void facts_init(Facts *facts, Elf *elf);
void facts_deinit(Facts *facts);

#endif
