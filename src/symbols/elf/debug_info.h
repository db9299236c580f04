/* Inlined functions and source lines from DWARF. Not thread-safe. */
#ifndef PLUGPROF_SYMBOLS_ELF_DEBUG_INFO_H
#define PLUGPROF_SYMBOLS_ELF_DEBUG_INFO_H

#include <libelf.h>

#include "symbols/image.h"

typedef struct DebugInfo DebugInfo;

/* NULL if `elf` has no DWARF. It stays the caller's. `path`, where it was read from, may be NULL.
 */
DebugInfo *debug_info_new(Elf *elf, const char *path, const ImageOrigin *origin);
void debug_info_free(DebugInfo *info);

/* As image_describe(). `symbol` names the outermost level; if it is NULL, DWARF does. False,
 * with no call, if DWARF does not know the address. */
bool debug_info_describe(DebugInfo *info, uint64_t address, const char *symbol,
                         SourceLevelFunc *func, void *data);

#endif
