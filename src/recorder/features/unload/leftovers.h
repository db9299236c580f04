/* The blocks and mappings that have outlived the plugin under which they were made. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_LEFTOVERS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_LEFTOVERS_H

#include "recorder/features/unload/audit.h"
#include "recorder/features/unload/graph.h"

typedef enum {
    STANDING_IN_USE,   /* a mapping whose plugin is still loaded, or that is not the plugin's own */
    STANDING_UNJUDGED, /* it awaits a scan */
    STANDING_JUDGED,
    STANDING_INERT, /* a dead library's thread-local variables, which the loader frees late */
} Standing;

typedef struct {
    uint64_t start, size;
    Thread *thread;
    StackId stack;
    Charge charge;      /* its plugin is NULL if the stack was cut */
    uint32_t departure; /* the audit's count of those when it was left */
    bool is_mapping;
    Standing standing;

    Hold hold;
    bool is_contested; /* other threads ran while it was found lost */
    bool is_indirect;
    StackId head;       /* the stack of the block that it hangs on, or its own */
    const char *holder; /* what holds it; if it is lost, the static that last held its head */
} Leftover;

struct Leftovers {
    GHashTable *blocks;       /* address -> Leftover */
    GTree *mappings;          /* start -> Leftover */
    GHashTable *last_holders; /* address -> a static's name, during a dlclose */
    GHashTable *forerunners;  /* a StackId -> the latest of its blocks that has been freed */
    bool has_news;            /* there has been a departure since the last scan */
    uint32_t scanned;         /* the audit's count of departures at the last scan */
    uint32_t latest_load;     /* the number of the load that left last */
};

Leftovers *leftovers_new(void);
void leftovers_free(Leftovers *leftovers);

void leftovers_note_mapped(Audit *audit, Thread *thread, const AgentNote *note);
void leftovers_note_unmapped(Audit *audit, uint64_t start, uint64_t size);
void leftovers_note_detached(Audit *audit, uint64_t start);
void leftovers_note_freed(Audit *audit, uint64_t address);

/* Before dlclose: notes what the statics of the library, and of its dependencies, point to. */
void leftovers_note_holders(Audit *audit, const Stay *closing);
void leftovers_claim(const Departure *departure);

/* Whether its stack left ever larger blocks on two loads before, each freed in its turn. */
bool leftovers_has_grown(const Leftovers *leftovers, const Leftover *block);

void leftovers_foreach(const Leftovers *leftovers, void (*func)(Leftover *, void *), void *data);

#endif
