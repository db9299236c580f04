/* The headers of a PE file, and its bytes by address. Addresses are relative to the image's base.
 * Constant once it has been read. */
#ifndef PLUGPROF_SYMBOLS_PE_PE_FILE_H
#define PLUGPROF_SYMBOLS_PE_PE_FILE_H

#include <glib.h>

#include "arch/pdata.h"
#include "symbols/cursor.h"

typedef enum {
    PE_EXPORTS = 0,
    PE_IMPORTS = 1,
    PE_EXCEPTIONS = 3,
    PE_DEBUG = 6,
    PE_DELAYED_IMPORTS = 13,
    PE_MANAGED = 14,
    PE_DIRECTORY_COUNT = 16,
} PeDirectoryKind;

typedef struct {
    uint32_t address, size;
} PeDirectory;

typedef struct {
    char *name;
    uint64_t address, size;
    uint64_t file_offset, file_size; /* as its header has them; the file may end sooner */
    bool writable, executable;
} PeSection;

typedef struct {
    const uint8_t *bytes;
    size_t size;
    const Arch *arch;
    bool is_library;
    uint64_t preferred_base, image_size, header_size;
    PeDirectory directories[PE_DIRECTORY_COUNT];
    PeSection *sections;
    unsigned section_count;
    bool lacks_sections; /* those from the first that is out of place were left out */
    uint64_t symbols_offset, symbol_count; /* of the COFF symbol table */
    Pdata pdata;
} PeFile;

enum { COFF_SYMBOL_SIZE = 18 };

/* False if it is no PE file for a supported processor. `bytes` must outlive `pe`, which must not be
 * moved, and must be cleared in either case. */
bool pe_file_read(PeFile *pe, const uint8_t *bytes, size_t size);
void pe_file_clear(PeFile *pe);

/* NULL if no section holds `address`. */
const PeSection *pe_section_at(const PeFile *pe, uint64_t address);
/* From `offset` to the end of the file. */
Cursor pe_at_offset(const PeFile *pe, uint64_t offset);
/* From `address` to the end of what the file has of its section. */
Cursor pe_at(const PeFile *pe, uint64_t address);
/* As much of a directory as the file has. */
Cursor pe_directory(const PeFile *pe, PeDirectoryKind kind);
/* The text that starts there; "" if it does not end, or is longer than any name. */
const char *pe_text(Cursor cursor);
/* A name in the COFF string table. */
const char *pe_long_name(const PeFile *pe, uint64_t offset);

#endif
