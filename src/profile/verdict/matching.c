#include <fnmatch.h>
#include <string.h>

#include "profile/verdict/kinds.h"
#include "profile/verdict/suppressions.h"

typedef struct {
    char *function;
    const char *symbol, *file, *module;
    uint32_t line;
} Call;

typedef struct {
    const Profile *profile;
    GArray *calls;
} Collector;

static void clear_call(void *call)
{
    g_free(((Call *)call)->function);
}

static void collect(const ProfileCall *call, void *data)
{
    const Collector *collector = data;
    const Call copy = { g_strdup(call->function), call->symbol, call->file,
                        profile_module(collector->profile, call->module)->path, call->line };

    g_array_append_val(collector->calls, copy);
}

static bool fits(const FramePattern *pattern, const char *text)
{
    return text && *text && fnmatch(pattern->glob, text, 0) == 0;
}

static bool fits_path(const FramePattern *pattern, const char *path)
{
    return path && (fits(pattern, path) || fits(pattern, basename(path)));
}

static bool fits_name(const FramePattern *pattern, const Call *call)
{
    return fits(pattern, call->function) || fits(pattern, call->symbol);
}

static bool fits_call(const FramePattern *pattern, const Call *call)
{
    switch (pattern->kind) {
    case PATTERN_ANYWHERE:
        return fits_name(pattern, call) || fits_path(pattern, call->file) ||
               fits_path(pattern, call->module);
    case PATTERN_OBJECT:
        return fits_path(pattern, call->module) || strcmp(pattern->glob, "*") == 0;
    case PATTERN_SOURCE:
        return fits_path(pattern, call->file) && (!pattern->line || pattern->line == call->line);
    default:
        return fits_name(pattern, call);
    }
}

/* Valgrind's stacks begin with the allocation function. Ours do not say which it was. */
static bool fits_allocator(const FramePattern *pattern)
{
    static const char *const names[] = {
        "malloc",
        "calloc",
        "realloc",
        "reallocarray",
        "memalign",
        "posix_memalign",
        "aligned_alloc",
        "valloc",
        "_Znwm",
        "_Znam",
        "_Znwj",
        "_Znaj",
        "_ZnwmRKSt9nothrow_t",
        "_ZnamRKSt9nothrow_t",
        "_ZnwjRKSt9nothrow_t",
        "_ZnajRKSt9nothrow_t",
        "_ZnwmSt11align_val_t",
        "_ZnamSt11align_val_t",
    };

    if (pattern->kind == PATTERN_OBJECT || pattern->kind == PATTERN_SOURCE)
        return strcmp(pattern->glob, "*") == 0 || strstr(pattern->glob, "vgpreload") ||
               strstr(pattern->glob, "vg_replace_malloc");
    for (size_t i = 0; pattern->kind == PATTERN_FUNCTION && i < G_N_ELEMENTS(names); i++)
        if (fits(pattern, names[i]))
            return true;
    return false;
}

/* The patterns must fit from the leaf on; the stack may go on beyond them. */
static bool fits_stack(const GArray *patterns, guint next, const GArray *calls)
{
    guint call = 0, retry_pattern = 0, retry_call = 0;

    while (next < patterns->len) {
        const FramePattern *pattern = &g_array_index(patterns, FramePattern, next);

        if (pattern->kind == PATTERN_ANY_FRAMES) {
            retry_pattern = ++next;
            retry_call = call;
        } else if (call < calls->len && fits_call(pattern, &g_array_index(calls, Call, call))) {
            next++;
            call++;
        } else if (retry_pattern && retry_call < calls->len) {
            next = retry_pattern;
            call = ++retry_call;
        } else {
            return false;
        }
    }
    return true;
}

static bool matches(const Suppression *suppression, FindingKind kind, const GArray *calls)
{
    const GArray *patterns = suppression->patterns;
    const FramePattern *first = &g_array_index(patterns, FramePattern, 0);

    if (!(suppression->kinds >> kind & 1))
        return false;
    if (first->kind == PATTERN_ANYWHERE) {
        for (guint i = 0; i < calls->len; i++)
            if (fits_call(first, &g_array_index(calls, Call, i)))
                return true;
        return false;
    }
    if (fits_stack(patterns, 0, calls))
        return true;
    /* "..." can stand for no frame, and the allocation function can come after it. */
    for (guint i = 0; finding_is_heap(kind) && i < patterns->len; i++)
        if (first[i].kind != PATTERN_ANY_FRAMES)
            return fits_allocator(&first[i]) && fits_stack(patterns, i + 1, calls);
    return false;
}

int suppressions_match(const Suppressions *suppressions, const SuppressionQuery *query)
{
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(Call));

    g_array_set_clear_func(calls, clear_call);
    profile_foreach_call(query->profile, query->stack, collect,
                         &(Collector){ query->profile, calls });
    if (!calls->len)
        g_array_append_vals(calls, &(Call){ .module = query->plugin }, 1);
    for (guint i = 0; i < suppressions->len; i++)
        if (matches(suppressions->pdata[i], query->kind, calls))
            return (int)i;
    return -1;
}
