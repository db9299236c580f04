/* The unwind tables of a PE file, .pdata and .xdata, whose form depends on the processor. Addresses
 * are relative to the image's base. Nothing in the tables is trusted. Thread-safe. */
#ifndef PLUGPROF_ARCH_PDATA_H
#define PLUGPROF_ARCH_PDATA_H

#include "arch/arch.h"
#include "arch/unwind.h"

/* For a PE header's machine. NULL if it is not supported. */
const Arch *arch_of_pe(unsigned machine);

typedef struct {
    const uint8_t *entries;
    size_t size;
    /* The bytes from `address` on, and how many there are; NULL and 0 if the file has none. */
    const uint8_t *(*read)(const void *file, uint64_t address, size_t *size);
    const void *file;
} Pdata;

/* Whether the entries are sorted, as every search takes them to be. Reads them all. */
bool pdata_is_in_order(const Pdata *pdata);

typedef struct {
    uint64_t start, end; /* of the adjacent entries that belong to one function */
    uint64_t entry;      /* where that function is entered; differs from `start` for a cold part */
} PdataFunction;

/* False if no entry covers `address`. */
bool pdata_find_function(const Pdata *pdata, uint64_t address, PdataFunction *function);
/* The size of the function at `address`, which has no entry, as far as its branches show it. */
uint64_t pdata_leaf_size(const Pdata *pdata, uint64_t address);
/* Where the function at `address` leads, if it is only a jump; else 0. */
uint64_t pdata_jump_target(const Pdata *pdata, uint64_t address);
/* The slot that the import stub at `address` jumps through, or 0 if there is other code. */
uint64_t pdata_stub_slot(const Pdata *pdata, uint64_t address);

/* The members mean the same as those of an ImageRule. */
typedef struct {
    UnwindRule rule;
    int base_register;
    uint64_t before, after;
} PdataRule;

/* Code with no entry is a leaf. The tables leave epilogues out, so this does not hold in one. */
PdataRule pdata_rule(const Pdata *pdata, uint64_t address);
/* For a thread that is about to run the instruction at `address`. RULE_UNKNOWN unless that is in an
 * epilogue. */
UnwindRule pdata_epilogue_rule(const Pdata *pdata, uint64_t address);

#endif
