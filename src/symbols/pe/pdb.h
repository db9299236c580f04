/* Microsoft's debug files. Each is an Image of `pdb_format`, which has a build id and describes the
 * addresses of its PE file. */
#ifndef PLUGPROF_SYMBOLS_PE_PDB_H
#define PLUGPROF_SYMBOLS_PE_PDB_H

#include "symbols/format.h"

enum { PDB_GUID_SIZE = 16 };

/* What a PE file and its PDB have in common, in hex as a symbol store spells it. Free with
 * g_free(). */
char *pdb_build_id(const uint8_t guid[PDB_GUID_SIZE], uint32_t age);
/* The same, from the contents of a PDB. NULL if they are damaged. */
char *pdb_read_build_id(const uint8_t *bytes, size_t size);

/* The PDB of a PE file, which has it under the path `linked_as`. NULL if none matches; if one was
 * refused, the file's `problem` then says why. */
Image *pdb_find(ImageFile *file, const char *linked_as);

#endif
