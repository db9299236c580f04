/* The families that the kinds of finding fall into. */
#ifndef PLUGPROF_PROFILE_VERDICT_KINDS_H
#define PLUGPROF_PROFILE_VERDICT_KINDS_H

#include <stdbool.h>

#include "recording/record.h"

/* The word for scripts and suppressions: "heap", "fd" and so on. */
const char *finding_kind_name(FindingKind kind);

static inline bool finding_is_heap(FindingKind kind)
{
    return kind >= FINDING_LOST && kind <= FINDING_HELD;
}

static inline bool finding_is_pin(FindingKind kind)
{
    return kind >= FINDING_PINNED_UNIQUE && kind <= FINDING_PINNED_NEEDED;
}

static inline bool finding_is_mutex(FindingKind kind)
{
    return kind >= FINDING_MUTEX_DESTROYED && kind <= FINDING_MUTEX_FREED;
}

static inline bool finding_is_resource(FindingKind kind)
{
    return !finding_is_heap(kind) && !finding_is_pin(kind) && !finding_is_mutex(kind);
}

#endif
