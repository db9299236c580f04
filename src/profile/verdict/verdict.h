/* A recording's findings, merged across loads and processes, weighed and suppressed. */
#ifndef PLUGPROF_PROFILE_VERDICT_VERDICT_H
#define PLUGPROF_PROFILE_VERDICT_VERDICT_H

#include "profile/verdict/kinds.h"
#include "profile/verdict/suppressions.h"

enum { FINDING_COMMANDS = 5 };

/* What one place in a plugin left behind, over all loads. */
typedef struct {
    FindingKind kind; /* FINDING_LOST takes in what hangs on it; FINDING_HELD is growth */
    Severity severity;
    uint32_t flags; /* those that all its records have */
    uint32_t stack, other_stack;
    const char *subject, *detail;
    int64_t count, bytes;
    int64_t indirect_count, indirect_bytes; /* the part of those that hangs on other blocks */
    uint32_t loads;
    bool every_load;
    bool is_even;                      /* each of those loads left the same */
    uint64_t address;                  /* of its first record, or 0 */
    uint32_t first_stack, stack_count; /* that record's, in the profile's `more_stacks` */
    FindingExemption exemption;        /* with one, it is a note, and listed only on request */
    const char
        *commands[FINDING_COMMANDS]; /* of the first processes that had it; NULL after them */
    unsigned command_count;          /* of all different ones */
    bool is_known;      /* a baseline holds it, so it is in no `counts` and does not fail */
    const char *change; /* how it is worse than in the baseline, or NULL */
} Finding;

typedef struct {
    unsigned findings;
    int64_t bytes;
} PassedOver;

/* One file, whatever versions of it were loaded. */
typedef struct {
    const char *path, *name;
    uint32_t loads, unloads;
    int64_t lost_bytes, lost_blocks;
    GArray *lost_by_load; /* int64_t bytes, for each of its first thousand loads in all processes */
    int64_t held_bytes, held_blocks;
    GPtrArray *findings; /* Finding: the gravest first, then the largest; known ones last */
    unsigned counts[SEVERITY_COUNT];
    unsigned suppressed, known;
    PassedOver passed_over[EXEMPTION_COUNT];
} PluginVerdict;

/* What one suppression hid. */
typedef struct {
    const Suppression *suppression;
    unsigned findings;
    int64_t count, bytes;
} SuppressionUse;

/* A baseline's error or warning that no longer occurs, as the baseline words it. */
typedef struct {
    const char *plugin, *kind, *place, *message;
} FixedFinding;

typedef struct {
    const char *file;
    unsigned known;
    unsigned known_blind_spots; /* they are the last of the verdict's */
    GArray *fixed;              /* FixedFinding */
    unsigned unchecked;         /* its errors and warnings that this run could not have shown */
    GStringChunk *text;
} BaselineOutcome;

typedef struct {
    const Suppressions *suppressions; /* or NULL */
    bool strict;                      /* warnings fail too */
    bool limits_held;
    int64_t max_held; /* bytes of each plugin */
    bool shows_passed_over;
} VerdictOptions;

typedef struct {
    const Profile *profile;
    GPtrArray *plugins;  /* PluginVerdict, in the order of loading */
    GPtrArray *hidden;   /* the same for the plugins with errors that --plugin leaves out */
    GArray *blind_spots; /* BlindSpotRecord: with any, the verdict is incomplete */
    GArray *uses;        /* SuppressionUse, for each suppression */
    unsigned counts[SEVERITY_COUNT];
    char held_limit[32]; /* in words */
    Severity failing;    /* the least that fails */
    bool shows_passed_over;
    BaselineOutcome *baseline; /* or NULL */
    /* Its findings are notes on memory with no plugin on its stack. They are in no `counts`. */
    PluginVerdict *unowned;
} Verdict;

/* `options` may be NULL. Valid while the profile and the suppressions live. */
Verdict *verdict_new(const Profile *profile, const VerdictOptions *options);
void verdict_free(Verdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verdict, verdict_free)

bool verdict_fails(const Verdict *verdict);
bool finding_fails(const Verdict *verdict, const Finding *finding);
/* How many of its blind spots no baseline holds. They come first. */
unsigned verdict_new_blind_spots(const Verdict *verdict);
/* Of all its plugins. */
PassedOver verdict_passed_over(const Verdict *verdict, FindingExemption exemption);
/* Replaces all findings with one blind spot. */
void verdict_withhold(Verdict *verdict, BlindSpotId reason);

/* The part of a stack that is the same wherever the host called from: its calls from the leaf to
 * the outermost frame that is not the host's. */
void stack_foreach_own_call(const Profile *profile, uint32_t stack, ProfileCallFunc *func,
                            void *data);

#endif
