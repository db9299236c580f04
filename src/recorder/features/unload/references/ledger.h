/* The references that plugins have taken in one process, and that nobody has dropped yet.
 *
 * A drop does not say which take it undoes. A plugin's drop is matched with its own take. Any other
 * drop first uses up the references that are no plugin's, such as the creator's. Only then does it
 * cancel a plugin's take, which must have been handed over. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_REFERENCES_LEDGER_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_REFERENCES_LEDGER_H

#include "recorder/hosts/references.h"
#include "recorder/model/stacks.h"
#include "wire/notes.h"

/* The open references to one object that one stack took, in one load of its plugin. */
typedef struct {
    StackId stack;
    uint32_t load;
    uint64_t count;
    uint64_t lost; /* at most this many of them have no pointer; set when the object is judged */
} Hold;

typedef struct {
    uint64_t address;
    const ReferenceScheme *scheme;
    uint64_t type; /* for REFERENCES_INLINE: the word by which it is known to be the same object */
    pid_t tid;     /* of its first take */
    bool is_in_block, is_judged;
    uint64_t others; /* references that are no plugin's */
    uint64_t open;   /* the sum of `holds` */
    GArray *holds;   /* Hold, the latest last */
} CountedObject;

/* An empty ledger: a table from address to CountedObject. */
GHashTable *ledger_new(void);

/* For a note whose scheme is valid. Returns the object if the take is its first that is known. */
CountedObject *ledger_take(GHashTable *ledger, const Stacks *stacks, const ReferenceNote *note,
                           StackId stack, uint32_t load);
void ledger_drop(GHashTable *ledger, const Stacks *stacks, const ReferenceNote *note,
                 StackId stack);

#endif
