#include "report/gzip.h"

#include <stdbool.h>

#define ZLIB_CONST
#include <zlib.h>

enum { BATCH = 1 << 16, WITH_GZIP_HEADER = 16, MEMORY_LEVEL = 8 };

struct Gzip {
    z_stream stream;
    GString *pending, *packed;
};

Gzip *gzip_new(void)
{
    Gzip *gzip = g_new0(Gzip, 1);

    if (deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("zlib is out of memory");
    gzip->pending = g_string_new(NULL);
    gzip->packed = g_string_new(NULL);
    return gzip;
}

static void pack_pending(Gzip *gzip, int flush)
{
    gzip->stream.next_in = (const Bytef *)gzip->pending->str;
    gzip->stream.avail_in = (uInt)gzip->pending->len;
    do {
        char piece[BATCH];

        gzip->stream.next_out = (Bytef *)piece;
        gzip->stream.avail_out = sizeof piece;
        deflate(&gzip->stream, flush);
        g_string_append_len(gzip->packed, piece, (gssize)(sizeof piece - gzip->stream.avail_out));
    } while (gzip->stream.avail_out == 0);
    g_string_truncate(gzip->pending, 0);
}

void gzip_add(Gzip *gzip, const void *bytes, size_t size)
{
    g_string_append_len(gzip->pending, bytes, (gssize)size);
    if (gzip->pending->len >= BATCH)
        pack_pending(gzip, Z_NO_FLUSH);
}

GBytes *gzip_finish(Gzip *gzip)
{
    pack_pending(gzip, Z_FINISH);
    deflateEnd(&gzip->stream);
    g_string_free(gzip->pending, true);

    GBytes *packed = g_string_free_to_bytes(gzip->packed);
    g_free(gzip);
    return packed;
}
