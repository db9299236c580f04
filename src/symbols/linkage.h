/* What the dynamic loader sees of an ELF file: the symbols that it exports, and the references that
 * it wants bound. Addresses are the file's own. All of it lives until the image is released. */
#ifndef PLUGPROF_SYMBOLS_LINKAGE_H
#define PLUGPROF_SYMBOLS_LINKAGE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Linkage Linkage;

/* What the loader looks up. */
typedef struct {
    const char *name;
    const char *version; /* or NULL */
    uint32_t hash;       /* of the name, as in DT_GNU_HASH */
} LinkName;

typedef struct {
    uint64_t address, size;
    const char *version;     /* or NULL */
    const uint8_t *constant; /* the contents of a variable in a read-only segment; or NULL */
    bool is_function, is_thread_local;
    bool is_weak, is_unique;
} LinkDefinition;

typedef struct {
    LinkName name;
    uint64_t slot;    /* one of the words that the loader fills for it */
    bool may_be_lazy; /* only the procedure linkage table refers to it */
    bool is_defined;  /* by the file itself, as `own` */
    LinkDefinition own;
} LinkReference;

/* A LinkReference for each function or variable that another module could supply, by slot. */
const GArray *linkage_references(Linkage *linkage);

/* The definition that the loader would take from this file. A program's copy of a library's
 * variable, made by a copy relocation, is none: it stands for the library's. */
bool linkage_find(Linkage *linkage, const LinkName *name, LinkDefinition *found);

/* Adds the hash of each name that it exports to a set of direct keys. */
void linkage_add_hashes(const Linkage *linkage, GHashTable *hashes);

/* Whether `address` lies in one of its tables of relocations, or at the end of one. */
bool linkage_has_relocations_at(const Linkage *linkage, uint64_t address);

#endif
