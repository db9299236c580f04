/* What is known of modules regardless of the process that has them loaded. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_MODULES_CATALOG_H
#define PLUGPROF_RECORDER_MODULES_CATALOG_H

#include "recorder/model/stacks.h"

typedef struct Catalog Catalog;

Catalog *catalog_new(Stacks *stacks);
void catalog_free(Catalog *catalog);

/* The one module for this image in this role. `owner` is the plugin of a dependency. */
Module *catalog_module(Catalog *catalog, Image *image, const char *path, ModuleRole role,
                       Module *owner);

/* How to leave a frame in an image. Where it has no tables, by the frame pointer. */
ImageRule catalog_rule(Catalog *catalog, FrameId frame);
/* For a thread that is about to run that instruction. In code without tables, such as the start-up
 * files', the frame pointer may not be set up there. */
ImageRule catalog_rule_of_interrupted(Catalog *catalog, FrameId frame);

/* Notes that an agent needed the frame's rule. Returns the FrameId of all such frames of its
 * module, in the order in which they were first needed. */
const GArray *catalog_demand(Catalog *catalog, FrameId frame);

/* Whether the frame is itself an allocation function, one that calls malloc or realloc. */
bool catalog_is_allocator(Catalog *catalog, FrameId frame);

/* The name of an allocation function that the module defines for itself, or NULL. */
const char *module_own_allocator(const Module *module);

#endif
