/* The parts of the page's data. Names go into a JSON object, and the bulk into a gzipped stream of
 * numbers. page/data.js reads both, and states their layout. */
#ifndef PLUGPROF_REPORT_HTML_PARTS_H
#define PLUGPROF_REPORT_HTML_PARTS_H

#include "report/exports.h"
#include "report/gzip.h"
#include "report/json.h"

/* A cost has a column for each metric, and then these. */
enum {
    COLUMN_OWN_PEAK = METRIC_COUNT, /* what was live at the peak of the cost's own plugin */
    COLUMN_COUNT
};

typedef struct {
    const Selection *selection;
    const PageOptions *options;
    const int64_t *time_shifts; /* from page_find_time_shifts() */
    const uint32_t *aliases;    /* from diff_pair_functions(); NULL unless the page compares */
    json_t *description;
    json_t *counts; /* the description's member that sizes the parts of `numbers` */
    Gzip *numbers;
    GHashTable *wanted_lines; /* a source file's path -> GArray of uint32_t */
} Page;

/* On the page's timeline the recordings follow one another. Returns what to add to the times of
 * each. Free with g_free(). */
int64_t *page_find_time_shifts(const Profile *profile);

/* Each adds its members to the description and its numbers to the stream, in this order. */

/* The costs, the call tree by source line, and its lines, functions and threads. */
void page_add_costs(const Page *page);
/* The slices, and the marks for loads, regions and crashes. */
void page_add_timeline(const Page *page);
/* The slow calls. Extends the calls of the description's overview. */
void page_add_calls(const Page *page);
/* The text around the wanted lines, if the options ask for it. */
void page_add_sources(const Page *page);

void page_want_line(const Page *page, const char *file, uint32_t line);
/* Wants the line of each frame of json_of_stack() anywhere in `json`, and marks those that are in
 * a third party's source. */
void page_add_frames(const Page *page, json_t *json);

/* Seven bits a byte, lowest first; the sign is the lowest bit. */
static inline void page_put_number(const Page *page, int64_t number)
{
    uint64_t bits = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
    uint8_t bytes[10];
    size_t size = 0;

    for (; bits >= 0x80; bits >>= 7)
        bytes[size++] = (uint8_t)(bits | 0x80);
    bytes[size++] = (uint8_t)bits;
    gzip_add(page->numbers, bytes, size);
}

#endif
