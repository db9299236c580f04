/* Stubs in the procedure linkage table have no symbols: they are named after where they lead. */
#ifndef PLUGPROF_SYMBOLS_PLT_H
#define PLUGPROF_SYMBOLS_PLT_H

#include "symbols/facts.h"
#include "symbols/symbol_index.h"

/* The symbol that the stub at `address` jumps to, or NULL. It lives as long as `elf`. */
const char *plt_target(Elf *elf, const Facts *facts, const SymbolIndex *symbols, uint64_t address);
/* For image_import_at(). */
const char *plt_import_at(Elf *elf, const Facts *facts, uint64_t address, bool is_slot);

#endif
