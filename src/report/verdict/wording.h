/* A finding in words that every format shares. The text is not yet printable. */
#ifndef PLUGPROF_REPORT_VERDICT_WORDING_H
#define PLUGPROF_REPORT_VERDICT_WORDING_H

#include "profile/verdict/verdict.h"

typedef struct {
    char *message;
    GPtrArray *notes;
    const char *help;
    const char *label; /* what its first stack did */
    GArray *stacks;    /* FindingStackRecord: all its other stacks, `other_stack` first */
} Wording;

Wording wording_of(const Verdict *verdict, const PluginVerdict *plugin, const Finding *finding);
void wording_clear(Wording *wording);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Wording, wording_clear)

typedef struct {
    const char *note, *help;
} KnownCause;

/* NULL if it is none of those in known_causes.c. */
const KnownCause *known_cause_of(const Profile *profile, const Finding *finding);

/* "passed over 3 findings that ...", or NULL if there are none. Free with g_free(). */
char *wording_passed_over(const Verdict *verdict);

const char *severity_name(Severity severity);
/* "1 block", "1,024 blocks". Free with g_free(). */
char *wording_count(int64_t count, const char *noun);
/* "15,999 B": never rounded. Free with g_free(). */
char *wording_bytes(int64_t bytes);

#endif
