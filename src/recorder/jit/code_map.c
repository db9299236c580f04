#include "recorder/jit/code_map.h"

/* Addresses that one Code has, or had. */
typedef struct {
    uint64_t start, end;
    Code *code;
    Timestamp until; /* for one that was replaced */
} Span;

struct CodeMap {
    GTree *current;   /* disjoint Spans, by start */
    GArray *replaced; /* Spans, oldest first */
    GPtrArray *codes;
    GStringChunk *names;
    CodeReplacedFunc *tell_replaced;
    void *data;
};

int compare_addresses(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

CodeMap *code_map_new(CodeReplacedFunc *replaced, void *data)
{
    CodeMap *map = g_new(CodeMap, 1);

    *map = (CodeMap){ .current = g_tree_new_full(compare_addresses, NULL, NULL, g_free),
                      .replaced = g_array_new(FALSE, FALSE, sizeof(Span)),
                      .codes = g_ptr_array_new_with_free_func(g_free),
                      .names = g_string_chunk_new(4096),
                      .tell_replaced = replaced,
                      .data = data };
    return map;
}

void code_map_free(CodeMap *map)
{
    g_tree_unref(map->current);
    g_array_unref(map->replaced);
    g_ptr_array_unref(map->codes);
    g_string_chunk_free(map->names);
    g_free(map);
}

/* The last span that shares an address with `first` to `last`, or NULL. */
static Span *find_overlap(const CodeMap *map, uint64_t first, uint64_t last)
{
    GTreeNode *after = g_tree_upper_bound(map->current, &last);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(map->current);
    Span *span = node ? g_tree_node_value(node) : NULL;

    return span && span->end > first ? span : NULL;
}

static void insert_span(CodeMap *map, uint64_t start, uint64_t end, Code *code)
{
    if (start < end) {
        Span *span = g_new(Span, 1);

        *span = (Span){ .start = start, .end = end, .code = code };
        g_tree_insert(map->current, &span->start, span);
    }
}

void code_map_add(CodeMap *map, const Code *code)
{
    Code *added = g_memdup2(code, sizeof *code);

    added->name = g_string_chunk_insert_const(map->names, code->name);
    g_ptr_array_add(map->codes, added);
    for (const Span *found; (found = find_overlap(map, added->start, added->end - 1));) {
        const Span old = *found;
        const Span lost = { MAX(old.start, added->start), MIN(old.end, added->end), old.code,
                            added->since };

        g_tree_remove(map->current, &old.start);
        insert_span(map, old.start, added->start, old.code);
        insert_span(map, added->end, old.end, old.code);
        g_array_append_val(map->replaced, lost);
        map->tell_replaced(old.code, map->data);
    }
    insert_span(map, added->start, added->end, added);
}

Code *code_map_current(const CodeMap *map, uint64_t address)
{
    const Span *span = find_overlap(map, address, address);

    return span ? span->code : NULL;
}

const GPtrArray *code_map_history(const CodeMap *map)
{
    return map->codes;
}

Code *code_map_find(const CodeMap *map, uint64_t address, Timestamp time)
{
    Code *code = code_map_current(map, address);

    for (unsigned i = map->replaced->len; code && code->since > time && i-- > 0;) {
        const Span *span = &g_array_index(map->replaced, Span, i);

        /* Sources are read in turn, so the order of replacement is only roughly that of time. */
        if (span->until + SECOND < time)
            break;
        if (span->start <= address && address < span->end)
            code = span->code;
    }
    return code;
}
