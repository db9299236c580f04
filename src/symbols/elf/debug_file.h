/* Finds separate debug files on this machine. A file is used only if it is proven to match. */
#ifndef PLUGPROF_SYMBOLS_ELF_DEBUG_FILE_H
#define PLUGPROF_SYMBOLS_ELF_DEBUG_FILE_H

#include <elfutils/libdw.h>

#include "symbols/image.h"

typedef struct {
    Elf *elf;   /* NULL if none was found */
    char *path; /* likewise */
} DebugFile;

/* The file that was split off `elf`: by build id, then by debuglink. */
DebugFile debug_file_find(Elf *elf, const ImageOrigin *origin);
/* The file into which dwz moved what `dwarf` shares with others. `path`, where `dwarf` was read
 * from, may be NULL. */
DebugFile debug_file_find_shared(Dwarf *dwarf, const char *path, const ImageOrigin *origin);
void debug_file_close(DebugFile *file);

#endif
