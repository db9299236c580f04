/* Compresses into memory, quickly rather than tightly. */
#ifndef PLUGPROF_REPORT_GZIP_H
#define PLUGPROF_REPORT_GZIP_H

#include <glib.h>

typedef struct Gzip Gzip;

Gzip *gzip_new(void);
void gzip_add(Gzip *gzip, const void *bytes, size_t size);
/* Frees `gzip`. */
GBytes *gzip_finish(Gzip *gzip);

#endif
