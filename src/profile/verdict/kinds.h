/* What is known of each kind of finding. The rows are in recording/finding_kinds.def. */
#ifndef PLUGPROF_PROFILE_VERDICT_KINDS_H
#define PLUGPROF_PROFILE_VERDICT_KINDS_H

#include <stdbool.h>

#include "recording/record.h"

typedef enum { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR, SEVERITY_COUNT } Severity;

typedef enum {
    FAMILY_OTHER,    /* no special treatment */
    FAMILY_HEAP,     /* grouped by source line, listed last, and matched by leak suppressions */
    FAMILY_RESOURCE, /* the flags AT_EXIT, ON_BEHALF and UNSURE lower its severity */
    FAMILY_PIN,      /* the message is a reason why dlclose did not unload the plugin */
    FAMILY_UNOWNED,  /* it names no plugin, is listed apart, and fails no check */
} FindingFamily;

/* Members after `severity` are optional, except `help`. In `state`, the messages and the notes,
 * {subject} and {detail} stand for the record's texts, and {count} and {bytes} for its amounts. */
typedef struct {
    const char *name; /* for scripts and suppressions: "heap", "fd". Kinds may share one */
    FindingFamily family;
    Severity severity;
    bool splits_by_detail;  /* records with one stack and different details are separate findings */
    const char *leak_kinds; /* Valgrind's match-leak-kinds, in the heap family */

    const char *noun, *state;  /* the message is "2 <noun>s <state>" ... */
    bool has_bytes;            /* ... or "80 B in 2 <noun>s <state>" ... */
    const char *message;       /* ... or this */
    const char *short_message; /* replaces `message` if a text that it needs is empty */
    bool omits_loads;          /* the message does not end in "at unload" or "on each of 3 loads" */

    const char *label, *other_label; /* what each stack did: "allocated" */
    const char *note;                /* left out if a text that it needs is empty */
    const char *if_unmapped;         /* the note for a finding with the flag DANGLES */
    const char *help;                /* the remedy */
} FindingKindInfo;

/* NULL for a number that this version does not know. */
const FindingKindInfo *finding_kind_info(uint32_t kind);

/* The same, for a known kind, in the words for a finding with FINDING_WINDOWS. */
FindingKindInfo finding_kind_for_windows(FindingKind kind);

typedef unsigned __int128 FindingKindSet;

static inline FindingKindSet kind_bit(FindingKind kind)
{
    return (FindingKindSet)1 << kind;
}

FindingKindSet finding_kinds_of_family(FindingFamily family);

/* A row of recording/exemptions.def. */
typedef struct {
    const char *name, *summary, *explanation;
} ExemptionInfo;

const ExemptionInfo *exemption_info(FindingExemption exemption);

static inline const char *finding_kind_name(FindingKind kind)
{
    return finding_kind_info(kind)->name;
}

static inline bool finding_is_heap(FindingKind kind)
{
    return finding_kind_info(kind)->family == FAMILY_HEAP;
}

static inline bool finding_is_unowned(FindingKind kind)
{
    return finding_kind_info(kind)->family == FAMILY_UNOWNED;
}

static inline bool finding_is_resource(FindingKind kind)
{
    return finding_kind_info(kind)->family == FAMILY_RESOURCE;
}

#endif
