/* The two file formats in which runtimes name their code. Both parsers take a file piece by piece,
 * as it grows, and trust none of it. */
#ifndef PLUGPROF_RECORDER_JIT_FORMATS_H
#define PLUGPROF_RECORDER_JIT_FORMATS_H

#include <stdbool.h>
#include <stddef.h>

#include "recorder/os/clock.h"

/* A parser makes progress on any piece of this size. A longer line or name is dropped. */
enum { FORMAT_PIECE_BYTES = 1 << 16 };

typedef struct {
    uint64_t start, end; /* start < end */
    Timestamp time;      /* 0 if the file does not tell */
    const char *name;    /* valid during the callback; NULL if the code moved here */
    uint64_t moved_from;
} CodeEntry;

typedef struct {
    void (*found)(const CodeEntry *entry, void *data);
    void *data;

    /* All false at the start of a file. */
    bool in_long_line;
    bool has_header, has_our_clock, is_broken;
} FormatParser;

/* Returns how far to advance in the file, which can be more than `size`; 0 to wait for more. */
typedef uint64_t FormatParse(FormatParser *parser, const char *bytes, size_t size);

FormatParse perf_map_parse;
FormatParse jitdump_parse;

#endif
