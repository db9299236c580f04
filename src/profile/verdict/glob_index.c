/* A text can match a glob only if it contains each of the glob's literal parts. So each glob is
 * filed under its rarest literal part, and only those filed under a substring of the text are
 * tried.
 */
#include "profile/verdict/glob_index.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

#include "symbols/bisect.h"

typedef struct {
    char *literal; /* "" if the glob has only wildcards */
    uint32_t number;
    uint32_t last_search; /* the latest that tried it */
} Key;

struct GlobIndex {
    GPtrArray *globs;    /* by number - 1 */
    GHashTable *numbers; /* glob -> number */
    GArray *keys;        /* Key, sorted by literal; made by the first search */
    GHashTable *results; /* text -> GArray */
};

GlobIndex *glob_index_new(void)
{
    GlobIndex *index = g_new(GlobIndex, 1);

    *index = (GlobIndex){ .globs = g_ptr_array_new(),
                          .numbers = g_hash_table_new(g_str_hash, g_str_equal),
                          .results = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                           (GDestroyNotify)g_array_unref) };
    return index;
}

void glob_index_free(GlobIndex *index)
{
    g_ptr_array_unref(index->globs);
    g_hash_table_unref(index->numbers);
    g_clear_pointer(&index->keys, g_array_unref);
    g_hash_table_unref(index->results);
    g_free(index);
}

uint32_t glob_index_add(GlobIndex *index, const char *glob)
{
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(index->numbers, glob));
    if (known)
        return known;

    g_ptr_array_add(index->globs, (char *)glob);
    g_hash_table_insert(index->numbers, (char *)glob, GUINT_TO_POINTER(index->globs->len));
    return index->globs->len;
}

/* Returns the next literal part, unescaped, and moves `*glob` past it. NULL at the end. */
static char *next_literal(const char **glob)
{
    const char *at = *glob + strspn(*glob, "*?");
    if (!*at)
        return NULL;

    GString *literal = g_string_new(NULL);
    for (; *at && *at != '*' && *at != '?'; at++) {
        at += at[0] == '\\' && at[1];
        g_string_append_c(literal, *at);
    }
    *glob = at;
    return g_string_free(literal, false);
}

static char *rarest_literal(const char *glob, GHashTable *counts)
{
    char *best = g_strdup("");
    guint fewest = G_MAXUINT;

    for (char *literal; (literal = next_literal(&glob));) {
        const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, literal));

        if (count < fewest || (count == fewest && strlen(literal) > strlen(best))) {
            g_free(best);
            best = literal;
            fewest = count;
        } else {
            g_free(literal);
        }
    }
    return best;
}

static void clear_key(void *key)
{
    g_free(((Key *)key)->literal);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const Key *)a)->literal, ((const Key *)b)->literal);
}

static GArray *make_keys(const GPtrArray *globs)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GArray *keys = g_array_sized_new(false, false, sizeof(Key), globs->len);

    for (guint i = 0; i < globs->len; i++) {
        const char *rest = globs->pdata[i];

        for (char *literal; (literal = next_literal(&rest));) {
            const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, literal));

            g_hash_table_insert(counts, literal, GUINT_TO_POINTER(count + 1));
        }
    }
    for (guint i = 0; i < globs->len; i++)
        g_array_append_vals(keys, &(Key){ rarest_literal(globs->pdata[i], counts), i + 1 }, 1);
    g_array_set_clear_func(keys, clear_key);
    g_array_sort(keys, compare_keys);
    return keys;
}

/* Tries each glob whose key is a prefix of `suffix`, which lies within `text`. */
static void try_keys_at(GlobIndex *index, const char *text, const char *suffix, GArray *found)
{
    const uint32_t search = g_hash_table_size(index->results) + 1;
    Key *keys = (Key *)index->keys->data;
    guint low = 0, high = index->keys->len;

    for (size_t depth = 0; low < high; depth++) {
        const unsigned byte = (unsigned char)suffix[depth];

        for (; low < high && !keys[low].literal[depth] && keys[low].last_search != search; low++) {
            keys[low].last_search = search;
            if (fnmatch(index->globs->pdata[keys[low].number - 1], text, 0) == 0)
                g_array_append_val(found, keys[low].number);
        }
        if (!byte)
            return;
        /* The keys from `low` up to `high` agree before `depth`. */
        low = BISECT(i, low, high, (unsigned char)keys[i].literal[depth] >= byte);
        high = BISECT(i, low, high, (unsigned char)keys[i].literal[depth] > byte);
    }
}

const GArray *glob_index_find(GlobIndex *index, const char *text)
{
    GArray *found = g_hash_table_lookup(index->results, text);
    if (found)
        return found;

    if (!index->keys)
        index->keys = make_keys(index->globs);
    found = g_array_new(false, false, sizeof(uint32_t));
    for (size_t start = 0; start == 0 || (*text && text[start]); start++)
        try_keys_at(index, text, text + start, found);
    g_hash_table_insert(index->results, g_strdup(text), found);
    return found;
}
