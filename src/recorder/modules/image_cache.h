/* One Image for each version of each file, shared by all processes. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_MODULES_IMAGE_CACHE_H
#define PLUGPROF_RECORDER_MODULES_IMAGE_CACHE_H

#include "symbols/image.h"

typedef struct ImageCache ImageCache;

ImageCache *image_cache_new(void);
void image_cache_free(ImageCache *cache);

/* The image of what `fd` holds now, which stays the cache's; NULL if it holds none. A file that
 * is written anew with the same bytes keeps its image. */
Image *image_cache_open(ImageCache *cache, int fd, const ImageOrigin *origin);

/* A host that reloads a rebuilt plugin leaves a copy of each version behind. This tells whether
 * copies have been added since the surplus was last taken, and are over the limit in all. */
bool image_cache_may_have_surplus(const ImageCache *cache);
/* Removes the least recently opened copies that are not in the set `loaded`, until the others that
 * are not loaded fit the limit. Returns their Image, for the caller to release. */
GPtrArray *image_cache_take_surplus(ImageCache *cache, GHashTable *loaded);

#endif
