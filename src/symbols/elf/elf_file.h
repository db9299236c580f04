/* Handles of libelf, and their sections. */
#ifndef PLUGPROF_SYMBOLS_ELF_FILE_H
#define PLUGPROF_SYMBOLS_ELF_FILE_H

#include "arch/arch.h"
#include "arch/sections.h"
#include <gelf.h>
#include <glib.h>
#include <stdbool.h>

/* Maps the file, so `fd` may be closed. NULL if it is not ELF. A handle serves one thread. */
Elf *elf_file_map(int fd);
/* As elf_file_map(). libelf writes to `bytes`, which must outlive the handle. */
Elf *elf_file_wrap(void *bytes, size_t size);

/* NULL if this build cannot read its code, or if `elf` is NULL. */
const Arch *elf_file_arch(Elf *elf);

/* Steps through the sections, starting from NULL. `name` may be NULL; it is never set to NULL. */
bool elf_file_next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header, const char **name);
/* Whether a section of this name has contents. */
bool elf_file_has_section(Elf *elf, const char *name);
/* Makes this handle's debug sections look empty, but for those that `is_wanted` accepts by the name
 * after ".debug_". libdw inflates every section that it sees, needed or not. */
void elf_file_limit_debug_sections(Elf *elf, bool (*is_wanted)(const char *kind));

/* Inflates the zlib sections that are left, in less than half the time that libelf would take.
 * Adds each one's new contents to `buffers`, to be freed with g_free() after their last use. */
void elf_file_inflate_sections(Elf *elf, GPtrArray *buffers);

/* Both in hex; "" if there is none. Free with g_free(). */
char *elf_file_build_id(Elf *elf);
char *build_id_to_hex(const void *bytes, ssize_t size);

/* The section with that SHF_ flag that holds `address`, or NULL. */
Elf_Scn *elf_file_section_at(Elf *elf, uint64_t address, GElf_Xword flag, GElf_Shdr *header,
                             const char **name);
/* The executable section that holds `address`. */
bool elf_file_code_section_at(Elf *elf, uint64_t address, CodeSection *found);
/* An entry of a table of either kind of relocation. */
bool elf_file_relocation(Elf_Data *entries, int index, GElf_Rela *found);

#endif
