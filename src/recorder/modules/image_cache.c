#include "recorder/modules/image_cache.h"

#include <sys/stat.h>

enum {
    MAX_UNLOADED_BYTES = 64 << 20,
    TIME_STAMP_SECONDS = 2, /* the coarsest that a file system has */
};

typedef struct {
    Image *image;
    char *identity, *path; /* of the file that it was last found in */
    struct timespec changed;
    /* The file had been unchanged for so long that any later change alters `changed`. */
    bool had_settled;
    GList link; /* in `copies`, if it is one */
} Entry;

struct ImageCache {
    GPtrArray *entries;
    GHashTable *by_identity, *by_path;
    GQueue copies; /* the most recently opened first */
    size_t copied_bytes;
    bool has_new_copies;
};

static void free_entry(void *data)
{
    Entry *entry = data;

    image_unref(entry->image);
    g_free(entry->identity);
    g_free(entry->path);
    g_free(entry);
}

ImageCache *image_cache_new(void)
{
    ImageCache *cache = g_new(ImageCache, 1);

    *cache = (ImageCache){ g_ptr_array_new_with_free_func(free_entry),
                           g_hash_table_new(g_str_hash, g_str_equal),
                           g_hash_table_new(g_str_hash, g_str_equal) };
    return cache;
}

void image_cache_free(ImageCache *cache)
{
    g_hash_table_unref(cache->by_identity);
    g_hash_table_unref(cache->by_path);
    g_ptr_array_unref(cache->entries);
    g_free(cache);
}

static void remove_key(GHashTable *table, char **key, const Entry *entry)
{
    if (*key && g_hash_table_lookup(table, *key) == entry)
        g_hash_table_remove(table, *key);
    g_clear_pointer(key, g_free);
}

static void set_key(GHashTable *table, char **key, Entry *entry, const char *text)
{
    remove_key(table, key, entry);
    *key = g_strdup(text);
    g_hash_table_replace(table, *key, entry);
}

/* An image that maps its file keeps the inode from being reused. A copy does not, and the next file
 * there can have the same size and modification time, as when both come out of an archive. */
static bool is_current(const Entry *entry, int fd, const struct stat *status)
{
    return !image_copy_size(entry->image) ||
           (entry->had_settled && entry->changed.tv_sec == status->st_ctim.tv_sec &&
            entry->changed.tv_nsec == status->st_ctim.tv_nsec) ||
           image_is_copy_of(entry->image, fd);
}

static Entry *find_entry(const ImageCache *cache, int fd, const struct stat *status,
                         const char *identity, const char *path)
{
    Entry *same_file = g_hash_table_lookup(cache->by_identity, identity);
    Entry *same_path = g_hash_table_lookup(cache->by_path, path);

    if (same_file && is_current(same_file, fd, status))
        return same_file;
    return same_path && same_path != same_file && image_is_copy_of(same_path->image, fd) ? same_path
                                                                                         : NULL;
}

static Entry *add_entry(ImageCache *cache, int fd, const ImageOrigin *origin)
{
    Image *image = image_open(fd, origin, NULL);

    if (!image)
        return NULL;

    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){ image, .link.data = entry };
    g_ptr_array_add(cache->entries, entry);
    if (image_copy_size(image)) {
        g_queue_push_head_link(&cache->copies, &entry->link);
        cache->copied_bytes += image_copy_size(image);
        cache->has_new_copies = true;
    }
    return entry;
}

Image *image_cache_open(ImageCache *cache, int fd, const ImageOrigin *origin)
{
    const time_t now = time(NULL);
    struct stat status;

    if (fstat(fd, &status) != 0)
        return NULL;

    g_autofree char *identity =
        g_strdup_printf("%lu %lu %ld %ld.%ld", status.st_dev, status.st_ino, status.st_size,
                        status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    Entry *entry =
        find_entry(cache, fd, &status, identity, origin->path) ?: add_entry(cache, fd, origin);
    if (!entry)
        return NULL;

    set_key(cache->by_identity, &entry->identity, entry, identity);
    set_key(cache->by_path, &entry->path, entry, origin->path);
    entry->changed = status.st_ctim;
    entry->had_settled = now - status.st_ctim.tv_sec > TIME_STAMP_SECONDS;
    if (image_copy_size(entry->image)) {
        g_queue_unlink(&cache->copies, &entry->link);
        g_queue_push_head_link(&cache->copies, &entry->link);
    }
    return entry->image;
}

bool image_cache_may_have_surplus(const ImageCache *cache)
{
    return cache->has_new_copies && cache->copied_bytes > MAX_UNLOADED_BYTES;
}

GPtrArray *image_cache_take_surplus(ImageCache *cache, GHashTable *loaded)
{
    GPtrArray *surplus = g_ptr_array_new();
    size_t unloaded_bytes = 0;

    for (GList *link = cache->copies.head, *next; link; link = next) {
        Entry *entry = link->data;
        const size_t size = image_copy_size(entry->image);

        next = link->next;
        if (g_hash_table_contains(loaded, entry->image))
            continue;
        unloaded_bytes += size;
        if (unloaded_bytes > MAX_UNLOADED_BYTES) {
            remove_key(cache->by_identity, &entry->identity, entry);
            remove_key(cache->by_path, &entry->path, entry);
            g_queue_unlink(&cache->copies, link);
            cache->copied_bytes -= size;
            g_ptr_array_add(surplus, entry->image);
        }
    }
    cache->has_new_copies = false;
    return surplus;
}
