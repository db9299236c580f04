/* How runtimes count references: a row for each. */
#ifndef PLUGPROF_RECORDER_HOSTS_REFERENCES_H
#define PLUGPROF_RECORDER_HOSTS_REFERENCES_H

#include <stdbool.h>

#include "wire/references.h"

typedef enum {
    /* An object begins with one reference, its creator's. Any may be handed over to other code. */
    REFERENCES_SHARED,
    REFERENCES_HANDLES, /* each reference is an object of its own, and has an address */
    /* Counts change inline, so a take is known only by its effect, and a drop not at all. */
    REFERENCES_INLINE,
} ReferenceStyle;

typedef struct {
    const char *symbol;
    ReferenceAction action;
    uint8_t argument;
} ReferenceFunction;

/* A plugin lists its functions in entries of four words: a name, the function, flags and a text. */
typedef struct {
    uint32_t flags; /* without `ignored_flags` */
    ReferenceAction action;
    uint8_t argument;
} MethodConvention;

enum { MAX_REFERENCE_FUNCTIONS = 4, MAX_METHOD_CONVENTIONS = 6 };

/* Each array ends in an empty member. */
typedef struct {
    const char *drop;   /* what a plugin should call, for the finding's help */
    const char *marker; /* a symbol of the runtime's module */
    ReferenceStyle style;
    uint8_t count_word; /* as in ReferenceProbe */
    ReferenceFunction functions[MAX_REFERENCE_FUNCTIONS + 1];

    /* For REFERENCES_INLINE. */
    const char *other_layout; /* a symbol of the builds whose objects begin otherwise */
    const char *entry_prefix; /* of a symbol that each plugin exports */
    uint32_t ignored_flags;
    MethodConvention conventions[MAX_METHOD_CONVENTIONS + 1];
} ReferenceScheme;

/* The row of --ref-function and --unref-function, which has no marker and no functions. */
enum { SCHEME_NAMED };

extern const ReferenceScheme reference_schemes[];
extern const unsigned reference_scheme_count;

#endif
