/* Tells a process's plugins from the rest, with no help from inside it: a library that nothing
 * loaded so far asks for by name must have come by dlopen. What libc loads for
 * itself is the host's. */
#ifndef PLUGPROF_RECORDER_PROCESS_LINEAGE_H
#define PLUGPROF_RECORDER_PROCESS_LINEAGE_H

#include "recorder/output/stacks.h"
#include "recorder/process/files.h"

typedef struct Lineage Lineage;

typedef struct {
    ModuleRole role;
    Module *owner; /* of a dependency */
} Descent;

Lineage *lineage_new(void);
Lineage *lineage_copy(const Lineage *lineage);
void lineage_free(Lineage *lineage);

/* The role of a file that `pid` has just mapped. The first is taken for the program. */
Descent lineage_of(Lineage *lineage, pid_t pid, const ElfImage *image, const char *path);

typedef struct {
    const Mapping *mapping;
    MappedFile file;
} Newcomer;

/* /proc does not tell the order of loading. This removes from `newcomers`, which is not empty, one
 * that could have come next. Note its load before asking again. */
Newcomer lineage_take_next(Lineage *lineage, pid_t pid, GArray *newcomers);

void lineage_note_load(Lineage *lineage, Module *module);
void lineage_note_unload(Lineage *lineage, const Module *module);

#endif
