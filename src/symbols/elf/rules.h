/* Turns a file's call frame information into unwind rules. Not thread-safe. */
#ifndef PLUGPROF_SYMBOLS_ELF_RULES_H
#define PLUGPROF_SYMBOLS_ELF_RULES_H

#include <libelf.h>

#include "symbols/image.h"

typedef struct Rules Rules;

/* `elf` stays the caller's, who must not use it for anything else. `is_indexed`: it has a
 * sorted table in .eh_frame_hdr. */
Rules *rules_new(Elf *elf, const Arch *arch, bool is_indexed);
void rules_free(Rules *rules);

ImageRule rules_find(Rules *rules, uint64_t address);

#endif
