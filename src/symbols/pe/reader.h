/* One PE file, as the files that make up `pe_format` share it. */
#ifndef PLUGPROF_SYMBOLS_PE_READER_H
#define PLUGPROF_SYMBOLS_PE_READER_H

#include "symbols/format.h"
#include "symbols/pe/dwarf.h"
#include "symbols/pe/pe_file.h"

typedef struct {
    uint64_t slot;    /* where the loader stores its address */
    const char *name; /* "" for an import by number */
} PeImport;

typedef struct PeSymbols PeSymbols;

typedef struct {
    /* Constant. */
    ImageFile *file;
    GBytes *contents;
    PeFile pe;
    GArray *imports;      /* PeImport, by slot */
    const char *pdb_path; /* as the linker wrote it; or NULL */

    PeSymbols *symbols; /* for the thread that first needs them, and constant from then on */

    /* For image_describe(). */
    bool looked_for_debug_info;
    PeDwarf *dwarf;
    Image *pdb;
} PeReader;

/* Fills in the file's facts and `pdb_path`. */
void pe_facts_read(PeReader *reader);
/* Fills in `imports`, and adds to the file's `needed`. */
void pe_imports_read(PeReader *reader);
/* Adds a DLL to the file's `needed`, once. */
void pe_imports_need(PeReader *reader, const char *library);
/* Adds the DLLs to which exports are forwarded. */
void pe_symbols_need_forwarded(PeReader *reader);
void pe_symbols_free(PeSymbols *symbols);
/* The symbol of the function that holds `address`, also in a part that lies elsewhere; or NULL. */
const char *pe_symbols_function_at(PeReader *reader, uint64_t address);

/* Members of `pe_format`. */
bool pe_symbols_at(void *data, uint64_t address, ImageSymbol *symbol);
void pe_symbols_foreach_named(void *data, const char *name, ImageSymbolFunc *func, void *func_data);
void pe_symbols_foreach(void *data, bool with_debug_file, ImageSymbolFunc *func, void *func_data);
const char *pe_symbols_forwarder(void *data, const char *name);
bool pe_imports_include(void *data, const char *name);
void pe_imports_find_slots(void *data, bool (*is_wanted)(const char *name), ImageImports *imports);
const char *pe_imports_at(void *data, uint64_t address, bool is_slot);

#endif
