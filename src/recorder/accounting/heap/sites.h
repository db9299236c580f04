/* The sites of one process. A site is one stack in one thread, and holds its heap totals. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_HEAP_SITES_H
#define PLUGPROF_RECORDER_ACCOUNTING_HEAP_SITES_H

#include "recorder/accounting/heap/peaks.h"
#include "recorder/model/stacks.h"
#include "recorder/model/task.h"

/* 0 is none. */
typedef struct {
    uint32_t value;
} SiteId;

typedef struct {
    int64_t objects, bytes;
} Amount;

/* The course of one stack with no plugin on it, in all threads of a process. */
typedef struct {
    Amount live;
    int64_t peak; /* of the bytes */
    uint64_t allocations, rises;
    uint64_t first_rise, last_rise; /* by the count of allocations at all such stacks */
} HostStack;

/* What each allocation and free touches comes first. */
typedef struct {
    Amount live;
    Amount allocated; /* since it was last written, like `temporary` */
    PeakShare of_all, of_plugin;
    uint64_t temporary;
    HeapLevel *plugin_level; /* NULL if --plugin leaves it out, or if it is `uncounted` */

    Thread *thread; /* NULL in a vacant site */
    StackId stack;
    bool cut;
    bool uncounted;    /* its blocks are the backing memory of pools, or are inherited */
    bool is_inherited; /* through a fork */
    bool is_watched;   /* see heap_accounting_watch_plugins() */
    HostStack *host;   /* the same; or NULL */
    int64_t mappings;  /* how many live ones it has made */
    int64_t mapped;    /* their bytes, without those of allocators */
    struct {
        Amount live, allocated;
        int64_t of_all, of_plugin, mapped;
    } written; /* the sums of the current file's records */
} Site;

typedef struct {
    Thread *thread;
    StackId stack;
    bool uncounted;
} SiteKey;

typedef struct {
    GArray *sites;  /* Site, by SiteId */
    GArray *vacant; /* SiteId */
    /* Most stacks belong to one thread. The id of a stack's first site, in whichever process, is
     * kept by StackId in `firsts`; only later ones need hashing. */
    GArray *firsts;
    GHashTable *others; /* SiteKey -> SiteId */
} SiteTable;

/* `firsts` is an array of SiteId that clears new elements, shared by all tables of a run. */
void site_table_init(SiteTable *table, GArray *firsts);
void site_table_deinit(SiteTable *table);

/* A new site is all zeros but for its key. It holds a reference to its thread. */
SiteId site_table_claim(SiteTable *table, SiteKey key, bool *is_new);
void site_table_remove(SiteTable *table, Site *site);
bool site_table_is_empty(const SiteTable *table);

/* Valid until the next site is claimed. */
static inline Site *site_at(const SiteTable *table, SiteId id)
{
    return &g_array_index(table->sites, Site, id.value);
}

/* The body may remove `site`. */
#define FOR_EACH_SITE(site, table)                                          \
    for (Site *site = (Site *)(table)->sites->data;                         \
         site < (Site *)(table)->sites->data + (table)->sites->len; site++) \
        if (site->thread)

#endif
