/* One search of a running process for pointers into libraries that it has unloaded.
 *
 * It reads all memory that the process has written, with no forked copy and no walk of the heap: a
 * match is rare, and only then is its holder looked up. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_POINTERS_POINTER_SEARCH_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_POINTERS_POINTER_SEARCH_H

#include "recorder/features/unload/pointers/pointer_target.h"
#include "recorder/scan/memory.h"

typedef struct {
    Load load;
    Blame blame;
    bool is_reused;  /* another library has just been mapped there, and has not run yet */
    bool is_overdue; /* its search was put off, though it may be the plugin's only one */
} UnloadedRange;

typedef enum {
    HOLDER_STATIC,
    HOLDER_BLOCK,
    HOLDER_ANONYMOUS, /* a mapping of the host's own, or a thread's variables */
} HolderKind;

typedef struct {
    HolderKind kind;
    uint64_t start, size; /* of the block or the static variable; else of the pointer itself */
    Module *module;       /* whose static it is, or whose code allocated the block; or NULL */
    uint64_t offset;      /* of a static pointer, in the module's file */
    StackId stack;        /* that allocated the block */
} Holder;

typedef struct {
    uint64_t address, value;
    const UnloadedRange *range;
    PointerTarget target;
    Holder holder;
    bool is_unsure; /* the range is overdue, and has been mapped anew */
} PointerMatch;

/* `ranges` is an array of UnloadedRange. Returns an array of PointerMatch by address, without those
 * in free chunks, in stacks, and in the memory of the loader, the unwinder and the agent. */
GArray *pointer_search(ProcessCheck *check, MemoryReader *memory, const GArray *ranges);

#endif
