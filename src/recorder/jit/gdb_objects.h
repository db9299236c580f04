/* GDB's JIT interface, read from outside: a list of ELF objects that a module keeps in memory. The
 * host changes it without a lock that we could take, so any read may yield garbage. */
#ifndef PLUGPROF_RECORDER_JIT_GDB_OBJECTS_H
#define PLUGPROF_RECORDER_JIT_GDB_OBJECTS_H

#include "recorder/jit/code_map.h"

typedef struct GdbObjects GdbObjects;

/* Adds the functions that it finds to `map`. `memory` stays the caller's. */
GdbObjects *gdb_objects_new(int memory, unsigned word_size, CodeMap *map);
void gdb_objects_free(GdbObjects *objects);

void gdb_objects_note_load(GdbObjects *objects, Module *module, uint64_t bias);
void gdb_objects_note_unload(GdbObjects *objects, const Module *module, uint64_t bias);
/* Reads the objects that were registered since the last call, which was at `since`. */
void gdb_objects_read(GdbObjects *objects, Timestamp since);

/* False if the object is known to have been unregistered before `time`. */
bool gdb_objects_was_listed(GdbObjects *objects, GdbObject *object, Timestamp time);

/* The module whose list held the object. */
Module *gdb_object_owner(const GdbObject *object);
/* RULE_UNKNOWN if the object has no table for `address`, or no longer. */
ImageRule gdb_object_rule(GdbObject *object, uint64_t address);
/* Frees the object's tables, once other code has taken its place. */
void gdb_object_drop_tables(GdbObject *object);

#endif
