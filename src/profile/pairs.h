/* A map from two numbers to a third that is never 0. */
#ifndef PLUGPROF_PROFILE_PAIRS_H
#define PLUGPROF_PROFILE_PAIRS_H

#include <glib.h>
#include <stdint.h>

G_STATIC_ASSERT(sizeof(gpointer) == 2 * sizeof(uint32_t));

static inline guint pairs_hash(gconstpointer key)
{
    return (guint)(GPOINTER_TO_SIZE(key) * 0x9e3779b97f4a7c15U >> 32);
}

static inline GHashTable *pairs_new(void)
{
    return g_hash_table_new(pairs_hash, NULL);
}

/* 0 if the pair is not there. */
static inline uint32_t pairs_get(GHashTable *pairs, uint32_t first, uint32_t second)
{
    return GPOINTER_TO_UINT(
        g_hash_table_lookup(pairs, GSIZE_TO_POINTER((gsize)first << 32 | second)));
}

static inline void pairs_set(GHashTable *pairs, uint32_t first, uint32_t second, uint32_t value)
{
    g_hash_table_insert(pairs, GSIZE_TO_POINTER((gsize)first << 32 | second),
                        GUINT_TO_POINTER(value));
}

#endif
