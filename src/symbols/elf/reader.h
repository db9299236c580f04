/* One ELF file, 32 or 64 bit, as the files that make up `elf_format` share it. */
#ifndef PLUGPROF_SYMBOLS_ELF_READER_H
#define PLUGPROF_SYMBOLS_ELF_READER_H

#include "symbols/elf/debug_file.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/name_index.h"
#include "symbols/elf/rules.h"
#include "symbols/elf/symbol_index.h"
#include "symbols/format.h"

/* libelf is not thread-safe, so rules and names each have a handle of their own. */
typedef struct {
    /* Constant. */
    ImageFile *file;
    SymbolTable dynsym, symtab;
    uint64_t plt_got;     /* the address that a PLT of 32-bit code counts from */
    uint64_t frame_index; /* the address of .eh_frame_hdr */
    uint32_t frame_count; /* of its entries; 0 if there is no usable one */
    void *copies[2];      /* what the handles read, for an image held in memory */

    /* For image_rule(), and for questions about imports and contents. */
    Elf *for_rules;
    Rules *rules;
    Linkage *linkage;
    NameIndex *names[2]; /* of `dynsym` and `symtab`, from the first search by name on */

    /* For the thread that first needs `symbols`, and from then on for image_describe(). */
    Elf *for_names;
    DebugFile debug_file;
    SymbolTable full_symtab; /* the file's own, or its debug file's */
    SymbolIndex *symbols;
    DebugInfo *debug_info;
    bool looked_for_debug_info;
} ElfReader;

/* Fills in the file's facts, `dynsym` and `plt_got`. */
void facts_read(ElfReader *reader);
/* Fills in `frame_index` and `frame_count`. */
void frame_index_read(ElfReader *reader);
/* Makes a relocatable object's symbols, unwind tables and debug information hold real addresses, in
 * place. Leaves any other kind of file alone. */
void relocate_object(void *bytes, size_t size);
/* The symbol that the PLT stub at `address` jumps to, or NULL. Needs `symbols`. */
const char *imports_stub_target(const ElfReader *reader, uint64_t address);
void linkage_free(Linkage *linkage);

/* Members of `elf_format`. */
bool frame_index_find(void *data, uint64_t address, uint64_t *start, uint64_t *size);
bool imports_include(void *data, const char *name);
void imports_find_slots(void *data, bool (*is_wanted)(const char *name), ImageImports *imports);
const char *imports_at(void *data, uint64_t address, bool is_slot);
ImageContent contents_at(void *data, uint64_t address);
bool contents_points_to_itself(void *data, uint64_t address);
bool contents_takes_address(void *data, uint64_t address);
Linkage *linkage_of(void *data);

#endif
