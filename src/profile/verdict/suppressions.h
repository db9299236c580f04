/* Suppressions in LeakSanitizer's and in Valgrind's syntax. One file may mix the two. */
#ifndef PLUGPROF_PROFILE_VERDICT_SUPPRESSIONS_H
#define PLUGPROF_PROFILE_VERDICT_SUPPRESSIONS_H

#include "profile/profile.h"
#include "profile/verdict/kinds.h"

enum { SUPPRESSIONS_MAX_SIZE = 16 << 20 };

/* Begins a line that limits an entry to one plugin. Valgrind's frames name a function or a library,
 * never both, and it takes this line for a comment. */
#define SUPPRESSION_PLUGIN_LINE "#plugprof-plugin:"

typedef enum {
    PATTERN_ANYWHERE, /* LeakSanitizer's: any frame's function, file or module */
    PATTERN_FUNCTION,
    PATTERN_OBJECT,
    PATTERN_SOURCE,
    PATTERN_ANY_FRAMES,
} PatternKind;

typedef struct {
    PatternKind kind;
    char *glob;    /* for fnmatch() */
    uint32_t line; /* of a source; 0 for any */
} FramePattern;

typedef struct {
    char *name, *file;
    unsigned line;
    FindingKindSet kinds;
    bool is_memchecks;
    char *plugin;     /* a glob for the plugin's name or path; NULL for any */
    GArray *patterns; /* FramePattern, leaf first */
} Suppression;

/* Of Suppression, in the order of reading. Entries for other tools' errors are left out. */
typedef GPtrArray Suppressions;

Suppressions *suppressions_new(void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Suppressions, g_ptr_array_unref)

/* An error names the file and the line. */
bool suppressions_read(Suppressions *suppressions, const char *path, GError **error);
/* `file` is only for messages. */
bool suppressions_parse(Suppressions *suppressions, const char *text, size_t size, const char *file,
                        GError **error);

typedef struct {
    const Profile *profile;
    FindingKind kind;
    uint32_t stack;
    const char *plugin; /* its path stands in for a missing stack */
} SuppressionQuery;

/* An index of suppressions, which must outlive it. Not thread-safe. */
typedef struct SuppressionMatcher SuppressionMatcher;

SuppressionMatcher *suppression_matcher_new(const Suppressions *suppressions);
void suppression_matcher_free(SuppressionMatcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SuppressionMatcher, suppression_matcher_free)

/* The index of the first suppression that matches, or -1. The patterns must match from the leaf on;
 * the stack may go on beyond them. */
int suppression_matcher_find(SuppressionMatcher *matcher, const SuppressionQuery *query);

#endif
