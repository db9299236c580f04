/* All suppressions are merged into one trie of frame patterns, which a stack walks from its leaf as
 * a nondeterministic automaton. A finding so costs the same however many suppressions there are. */
#include <fnmatch.h>
#include <string.h>

#include "profile/pairs.h"
#include "profile/verdict/glob_index.h"
#include "profile/verdict/kinds.h"
#include "profile/verdict/suppressions.h"

enum { ROOT = 0 };

typedef struct {
    uint32_t wildcard;  /* the child for "...", or 0 */
    bool is_wildcard;   /* it stays active whatever frames follow */
    uint64_t last_step; /* the latest in which it was active */
    GArray *ends;       /* End, in the order of reading; or NULL */
} Node;

/* A suppression whose patterns end at a node. */
typedef struct {
    uint32_t suppression;
    FindingKindSet kinds; /* those that no earlier one at this node has for the same plugins */
    const char *plugin;   /* the suppression's */
} End;

struct SuppressionMatcher {
    GlobIndex *globs;
    GHashTable *labels;  /* glob and kind, line -> a number for that FramePattern */
    GHashTable *edges;   /* node, label -> node */
    GArray *nodes;       /* Node */
    uint32_t any_object; /* the label of obj:*, which also matches a frame without a module; or 0 */
    uint64_t step;
};

/* Valgrind's stacks begin with the function that it has replaced. Ours do not say which it was. */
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
        "free",
        "_ZdlPv",
        "_ZdaPv",
        "_ZdlPvm",
        "_ZdaPvm",
        "_ZdlPvj",
        "_ZdaPvj",
        "_ZdlPvSt11align_val_t",
        "_ZdlPvmSt11align_val_t",
        "_ZdaPvSt11align_val_t",
        "memcpy",
        "memcpy@@GLIBC_2.14",
        "memmove",
        "memset",
        "strcpy",
        "stpcpy",
        "strncpy",
        "strcat",
    };

    if (pattern->kind == PATTERN_OBJECT || pattern->kind == PATTERN_SOURCE)
        return strcmp(pattern->glob, "*") == 0 || strstr(pattern->glob, "vgpreload") ||
               strstr(pattern->glob, "vg_replace_malloc");
    for (size_t i = 0; pattern->kind == PATTERN_FUNCTION && i < G_N_ELEMENTS(names); i++)
        if (fnmatch(pattern->glob, names[i], 0) == 0)
            return true;
    return false;
}

static Node *node_at(const SuppressionMatcher *matcher, uint32_t number)
{
    return &g_array_index(matcher->nodes, Node, number);
}

static uint32_t add_node(SuppressionMatcher *matcher, bool is_wildcard)
{
    return g_array_append_vals(matcher->nodes, &(Node){ .is_wildcard = is_wildcard }, 1)->len - 1;
}

static uint32_t label_key(uint32_t glob, PatternKind kind)
{
    return glob * PATTERN_ANY_FRAMES + kind;
}

static uint32_t add_label(SuppressionMatcher *matcher, const FramePattern *pattern)
{
    const uint32_t key = label_key(glob_index_add(matcher->globs, pattern->glob), pattern->kind);
    uint32_t label = pairs_get(matcher->labels, key, pattern->line);

    if (!label) {
        label = g_hash_table_size(matcher->labels) + 1;
        pairs_set(matcher->labels, key, pattern->line, label);
    }
    if (pattern->kind == PATTERN_OBJECT && strcmp(pattern->glob, "*") == 0)
        matcher->any_object = label;
    return label;
}

static uint32_t add_wildcard(SuppressionMatcher *matcher, uint32_t parent)
{
    if (node_at(matcher, parent)->is_wildcard)
        return parent;
    if (!node_at(matcher, parent)->wildcard) {
        const uint32_t child = add_node(matcher, true);

        node_at(matcher, parent)->wildcard = child;
    }
    return node_at(matcher, parent)->wildcard;
}

static uint32_t add_child(SuppressionMatcher *matcher, uint32_t parent, const FramePattern *pattern)
{
    if (pattern->kind == PATTERN_ANY_FRAMES)
        return add_wildcard(matcher, parent);
    if (pattern->kind == PATTERN_ANYWHERE)
        parent = add_wildcard(matcher, parent);

    const uint32_t label = add_label(matcher, pattern);
    uint32_t child = pairs_get(matcher->edges, parent, label);
    if (!child) {
        child = add_node(matcher, false);
        pairs_set(matcher->edges, parent, label, child);
    }
    return child;
}

/* Adds the patterns from `first` on, below the node `number`. */
static void add_path(SuppressionMatcher *matcher, uint32_t number, const GArray *patterns,
                     guint first, End end)
{
    for (guint i = first; i < patterns->len; i++)
        number = add_child(matcher, number, &g_array_index(patterns, FramePattern, i));

    Node *node = node_at(matcher, number);
    if (!node->ends)
        node->ends = g_array_new(false, false, sizeof(End));
    for (guint i = 0; i < node->ends->len; i++) {
        const End *earlier = &g_array_index(node->ends, End, i);

        if (!earlier->plugin || g_strcmp0(earlier->plugin, end.plugin) == 0)
            end.kinds &= ~earlier->kinds;
    }
    if (end.kinds)
        g_array_append_val(node->ends, end);
}

/* A write that is known only by what it left has no stack. The block's stands in for that, and the
 * writer may be any of its callers. */
static void add_unseen_writes(SuppressionMatcher *matcher, const GArray *patterns, guint first,
                              End end)
{
    end.kinds &= kind_bit(FINDING_OVERFLOW) | kind_bit(FINDING_LATE_WRITE);
    if (end.kinds)
        add_path(matcher, add_child(matcher, ROOT, &(FramePattern){ PATTERN_ANY_FRAMES }), patterns,
                 first, end);
}

static void add_suppression(SuppressionMatcher *matcher, const Suppression *suppression,
                            uint32_t index)
{
    const GArray *patterns = suppression->patterns;
    const FindingKindSet heap_kinds =
        suppression->is_memchecks ? suppression->kinds
                                  : suppression->kinds & finding_kinds_of_family(FAMILY_HEAP);
    const End heap_end = { index, heap_kinds, suppression->plugin };
    guint first = 0;

    add_path(matcher, ROOT, patterns, 0, (End){ index, suppression->kinds, suppression->plugin });
    add_unseen_writes(matcher, patterns, 0, heap_end);
    /* "..." can stand for no frame, and the allocation function can come after it. */
    while (first < patterns->len &&
           g_array_index(patterns, FramePattern, first).kind == PATTERN_ANY_FRAMES)
        first++;
    if (heap_kinds && first < patterns->len &&
        fits_allocator(&g_array_index(patterns, FramePattern, first))) {
        add_path(matcher, ROOT, patterns, first + 1, heap_end);
        add_unseen_writes(matcher, patterns, first + 1, heap_end);
    }
}

static void clear_node(void *node)
{
    g_clear_pointer(&((Node *)node)->ends, g_array_unref);
}

SuppressionMatcher *suppression_matcher_new(const Suppressions *suppressions)
{
    SuppressionMatcher *matcher = g_new(SuppressionMatcher, 1);

    *matcher = (SuppressionMatcher){ glob_index_new(), pairs_new(), pairs_new(),
                                     g_array_new(false, false, sizeof(Node)) };
    g_array_set_clear_func(matcher->nodes, clear_node);
    add_node(matcher, false);
    for (guint i = 0; i < suppressions->len; i++)
        add_suppression(matcher, suppressions->pdata[i], i);
    return matcher;
}

void suppression_matcher_free(SuppressionMatcher *matcher)
{
    glob_index_free(matcher->globs);
    g_hash_table_unref(matcher->labels);
    g_hash_table_unref(matcher->edges);
    g_array_unref(matcher->nodes);
    g_free(matcher);
}

typedef struct {
    SuppressionMatcher *matcher;
    const SuppressionQuery *query;
    GArray *active; /* uint32_t: the nodes that the frames so far lead to */
    GArray *labels; /* uint32_t: the patterns that the current frame matches */
    uint32_t best;  /* the earliest suppression that has matched */
} SuppressionSearch;

static bool applies(const End *end, const SuppressionQuery *query)
{
    return end->kinds & kind_bit(query->kind) &&
           (!end->plugin || fnmatch(end->plugin, query->plugin, 0) == 0 ||
            fnmatch(end->plugin, basename(query->plugin), 0) == 0);
}

static void activate(SuppressionSearch *search, uint32_t number)
{
    do {
        Node *node = node_at(search->matcher, number);

        if (node->last_step == search->matcher->step)
            return;
        node->last_step = search->matcher->step;
        g_array_append_val(search->active, number);
        for (guint i = 0; node->ends && i < node->ends->len; i++)
            if (applies(&g_array_index(node->ends, End, i), search->query))
                search->best = MIN(search->best, g_array_index(node->ends, End, i).suppression);
        number = node->wildcard;
    } while (number);
}

static void note_label(SuppressionSearch *search, uint32_t label)
{
    if (label)
        g_array_append_val(search->labels, label);
}

static void match_text(SuppressionSearch *search, const char *text, PatternKind kind, uint32_t line)
{
    if (!text || !*text)
        return;

    GHashTable *labels = search->matcher->labels;
    const GArray *globs = glob_index_find(search->matcher->globs, text);
    for (guint i = 0; i < globs->len; i++) {
        const uint32_t glob = g_array_index(globs, uint32_t, i);

        note_label(search, pairs_get(labels, label_key(glob, PATTERN_ANYWHERE), 0));
        note_label(search, pairs_get(labels, label_key(glob, kind), 0));
        if (line)
            note_label(search, pairs_get(labels, label_key(glob, kind), line));
    }
}

static void match_path(SuppressionSearch *search, const char *path, PatternKind kind, uint32_t line)
{
    match_text(search, path, kind, line);
    match_text(search, path ? basename(path) : NULL, kind, line);
}

static void step(SuppressionSearch *search, const ProfileCall *call, const char *module)
{
    SuppressionMatcher *matcher = search->matcher;
    const guint count = search->active->len;

    if (!count)
        return;
    g_array_set_size(search->labels, 0);
    note_label(search, matcher->any_object);
    match_text(search, call->function, PATTERN_FUNCTION, 0);
    match_text(search, call->symbol, PATTERN_FUNCTION, 0);
    match_path(search, call->file, PATTERN_SOURCE, call->line);
    match_path(search, module, PATTERN_OBJECT, 0);

    matcher->step++;
    for (guint i = 0; i < count; i++) {
        const uint32_t node = g_array_index(search->active, uint32_t, i);

        if (node_at(matcher, node)->is_wildcard)
            activate(search, node);
        for (guint label = 0; label < search->labels->len; label++) {
            const uint32_t child =
                pairs_get(matcher->edges, node, g_array_index(search->labels, uint32_t, label));

            if (child)
                activate(search, child);
        }
    }
    g_array_remove_range(search->active, 0, count);
}

static void step_over_call(const ProfileCall *call, void *data)
{
    SuppressionSearch *search = data;

    step(search, call, profile_module(search->query->profile, call->module)->path);
}

int suppression_matcher_find(SuppressionMatcher *matcher, const SuppressionQuery *query)
{
    g_autoptr(GArray) active = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) labels = g_array_new(false, false, sizeof(uint32_t));
    SuppressionSearch search = { matcher, query, active, labels, UINT32_MAX };

    matcher->step++;
    activate(&search, ROOT);
    if (query->stack)
        profile_foreach_call(query->profile, query->stack, step_over_call, &search);
    /* The stack need not pass through the plugin: a dangling pointer's is its holder's. */
    if (!query->stack || !finding_is_heap(query->kind))
        step(&search, &(ProfileCall){ NULL }, query->plugin);
    return search.best == UINT32_MAX ? -1 : (int)search.best;
}
