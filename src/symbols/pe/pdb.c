#include "symbols/pe/pdb.h"

char *pdb_build_id(const uint8_t guid[PDB_GUID_SIZE], uint32_t age)
{
    /* The first three fields are little-endian numbers. */
    static const uint8_t order[PDB_GUID_SIZE] = { 3, 2, 1,  0,  5,  4,  7,  6,
                                                  8, 9, 10, 11, 12, 13, 14, 15 };
    GString *hex = g_string_new("");

    for (size_t i = 0; i < PDB_GUID_SIZE; i++)
        g_string_append_printf(hex, "%02x", guid[order[i]]);
    g_string_append_printf(hex, "%x", age);
    return g_string_free(hex, FALSE);
}
