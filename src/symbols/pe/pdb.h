/* Microsoft's debug files. */
#ifndef PLUGPROF_SYMBOLS_PE_PDB_H
#define PLUGPROF_SYMBOLS_PE_PDB_H

#include "symbols/image.h"

enum { PDB_GUID_SIZE = 16 };

/* What a PE file and its PDB have in common, in hex as a symbol store spells it. Free with
 * g_free(). */
char *pdb_build_id(const uint8_t guid[PDB_GUID_SIZE], uint32_t age);

#endif
