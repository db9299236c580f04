/* Every module, frame and stack of a run, each kept once for all processes. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_MODEL_STACKS_H
#define PLUGPROF_RECORDER_MODEL_STACKS_H

#include "recorder/hosts/hosts.h"
#include "recording/record.h"

typedef struct Stacks Stacks;

#define MARKER_TRUNCATED "[truncated]"

/* 0 is no frame, and the empty stack. */
typedef struct {
    uint32_t value;
} FrameId;

typedef struct {
    uint32_t value;
} StackId;

/* One version of one file, or one source of generated code. Lives as long as its Stacks. */
typedef struct Module Module;
struct Module {
    uint32_t index; /* from 1 */
    char *path;
    Image *image; /* NULL if the file could not be read, and for generated code */
    ModuleRole role;
    Module *plugin; /* what it counts towards: itself, the plugin that brought it, or NULL */
    bool selected;  /* --plugin matches it, or its plugin */
    bool is_agent;
    Traits traits, known_traits; /* for module_has() */
};

typedef struct {
    Module *module; /* NULL for a marker */
    uint64_t address;
    const char *name; /* given by stacks_name_frame(); otherwise the module's image has it */
} Frame;

/* `globs` are those of --plugin; NULL selects everything. */
Stacks *stacks_new(const char *const *globs);
void stacks_free(Stacks *stacks);

/* Takes a reference to `image`. `owner` is the module that brought it in or generated it. */
Module *stacks_add_module(Stacks *stacks, const char *path, Image *image, ModuleRole role,
                          Module *owner);
/* NULL if it has none, is generated code, or is NULL itself. */
const char *module_soname(const Module *module);
/* Whether it is a Windows program or DLL; false for NULL. */
static inline bool module_is_pe(const Module *module)
{
    return module && module->image && image_facts(module->image)->format == IMAGE_PE;
}
/* Whether it has any of `traits`; false for NULL. Each is worked out when first asked for. */
bool module_has(const Module *module, Traits traits);
/* Whether a --plugin glob names the module's path, file name or soname. */
bool module_matches(const Module *module, const char *glob);
/* Module *, by index - 1. */
const GPtrArray *stacks_modules(const Stacks *stacks);

/* The one frame for this place in a module's image. */
FrameId stacks_frame(Stacks *stacks, Module *module, uint64_t address);
/* A frame distinct from all others, for generated code. */
FrameId stacks_new_frame(Stacks *stacks, Module *module, uint64_t address);
/* Names a frame from stacks_new_frame(), once, at any time. */
void stacks_name_frame(Stacks *stacks, FrameId frame, const char *name);
/* The one frame called `name`, brackets included. */
FrameId stacks_marker(Stacks *stacks, const char *name);
/* Valid until the next frame is added. */
const Frame *stacks_get_frame(const Stacks *stacks, FrameId frame);
/* Their ids run from 1 to this. */
uint32_t stacks_frame_count(const Stacks *stacks);
/* The FrameId of each frame named since the last call. The caller empties the array. */
GArray *stacks_newly_named(Stacks *stacks);

/* `frame` called from `parent`. */
StackId stacks_push(Stacks *stacks, StackId parent, FrameId frame);
StackId stacks_parent(const Stacks *stacks, StackId stack);
FrameId stacks_leaf(const Stacks *stacks, StackId stack);
/* The innermost plugin with a frame of its own; else that of a dependency's frame; else NULL. */
Module *stacks_plugin(const Stacks *stacks, StackId stack);
/* Whether --plugin keeps this stack. */
bool stacks_selected(const Stacks *stacks, StackId stack);

#endif
