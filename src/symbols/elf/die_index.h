/* Finds DWARF entries by address, and their parents. A unit is indexed when it is first needed, and
 * so is a function. Not thread-safe. */
#ifndef PLUGPROF_SYMBOLS_ELF_DIE_INDEX_H
#define PLUGPROF_SYMBOLS_ELF_DIE_INDEX_H

#include <elfutils/libdw.h>
#include <glib.h>

typedef struct DieIndex DieIndex;

/* Lives as long as its index. */
typedef struct {
    Dwarf_Die die;
    GArray *inlined; /* Range, outer before inner, with DIE offsets */
} IndexedFunction;

DieIndex *die_index_new(Dwarf *dwarf);
void die_index_free(DieIndex *index);

/* With split DWARF, `root` is the skeleton, which has the lines. */
bool die_index_find_unit(DieIndex *index, uint64_t address, Dwarf_Die *root);
/* NULL if no function of that unit holds `address`. */
IndexedFunction *die_index_find_function(DieIndex *index, Dwarf_Die *root, uint64_t address);
/* Moves `die` to the namespace, class or function in which it was declared, if there is one. */
bool die_index_move_to_scope(DieIndex *index, Dwarf_Die *die);

/* Steps outwards through the inlined calls that hold `address`. `*position` starts as the length of
 * `inlined`. */
bool indexed_function_next_inlined(IndexedFunction *function, uint64_t address, unsigned *position,
                                   Dwarf_Die *die);

#endif
