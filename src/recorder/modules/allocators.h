/* The allocators that plugprof knows, and how to recognise them in a module. */
#ifndef PLUGPROF_RECORDER_MODULES_ALLOCATORS_H
#define PLUGPROF_RECORDER_MODULES_ALLOCATORS_H

#include "recorder/model/stacks.h"
#include "wire/pools.h"

typedef struct {
    const char *name;
    AllocatorSignature signature; /* without `kind` */
} AllocatorFunction;

/* A build or mode of a runtime that its setting would harm. Any one of the signs tells it. */
typedef struct {
    const char *reason;   /* with the remedy */
    const char *symbol;   /* the module defines it */
    const char *command;  /* a regular expression for the command line */
    const char *variable; /* it is set and not empty */
} Exemption;

/* Lists end with a NULL name or string, and may be NULL themselves. An allocator with neither
 * `functions` nor `setting` is recognised, but cannot be followed. */
typedef struct {
    const char *name;  /* for --allocators */
    const char *title; /* for people */
    PoolKind kind;

    /* A module has the allocator if it defines this symbol. The program, plugins and their
     * dependencies are searched, and of other libraries those whose soname begins with `library`.
     */
    const char *marker;
    const char *library;
    const char *successor; /* a symbol of the releases in which it is plain malloc */
    /* If set, names may have a prefix that ends in "_". The prefixes are whatever precedes one of
     * these in the name of a function. `stem` comes between the prefix and each function's name. */
    const char *const *anchors;
    const char *stem;
    /* Text in its messages, which gives it away in a stripped module. */
    const char *text;
    /* A glob for its symbols after link-time optimisation, which copies its fast paths into their
     * callers: see inlined_allocators.h. */
    const char *inlining_sign;

    const AllocatorFunction *functions;
    bool is_fastcall;           /* in 32 bit they take arguments where probes do not look */
    const char *remark;         /* said after the title, where they are probed */
    const char *current_pool;   /* the variable that holds the pool of calls that name none */
    const char *const *mappers; /* parts of the names of the functions that map its memory */

    /* The NAME=VALUE that makes it use malloc. It goes into the host's environment only if it is
     * harmless. SUPPLIED_SETTING reaches each module that is not exempt; any other is the user's.
     */
    const char *setting;
    bool is_setting_harmless;
    const Exemption *exemptions;
    /* The sizes of its arenas: mapping one shows that it has ignored `setting`. */
    uint32_t arena_sizes[2];
    bool only_if_imported; /* it matters only to plugins that call `marker` */

    const char *const *wrappers; /* its functions that just call malloc; stacks leave them out */
} Allocator;

/* At most 32, so that a set of them is a bit for each index. */
extern const Allocator known_allocators[];
extern const unsigned known_allocator_count;
/* malloc's family and C++'s operators, which an allocator of POOL_KIND_MALLOC may define too. */
extern const AllocatorFunction standard_allocator_functions[];
/* What allocators call their malloc. Ends with NULL. */
extern const char *const malloc_names[];
/* Whether the function of that name in the module serves no ordinary blocks. */
bool allocator_is_for_code(const Module *module, const char *malloc_name);

typedef uint32_t AllocatorSet;

/* Those that the module defines. Reads all its symbols. */
AllocatorSet allocators_in_module(const Module *module);
/* Calls `func` once for each of the allocator's functions that the module defines. */
void allocator_foreach_function(const Allocator *allocator, const Module *module,
                                void (*func)(const ImageSymbol *, AllocatorSignature, void *),
                                void *data);
/* Whether the module imports a function such as mi_malloc, and is no allocator itself. */
bool allocators_are_called_by_name(const Module *module);
/* The allocator whose own functions, such as mi_malloc or mallocx, `library` exports; or NULL. */
const Allocator *allocator_exported_by(const Module *library);
/* Whether `caller` imports such a function and no hook stands in for it, or has its name as a
 * string and uses dlsym. */
bool allocator_is_called_unhooked(const Allocator *allocator, const Module *caller);
bool allocators_name_wrapper(const char *function);

/* Parses the value of --allocators. */
bool allocators_parse(const char *list, AllocatorSet *set, GError **error);

#endif
