/* Names and amounts as people read them. Free each result with g_free(). */
#ifndef PLUGPROF_REPORT_TEXT_H
#define PLUGPROF_REPORT_TEXT_H

#include "profile/metric.h"

/* `raw` as valid UTF-8 that does nothing to a terminal: other bytes are written as \xNN. */
char *text_printable(const char *raw);
/* The columns that printable text takes in a terminal. */
unsigned text_width(const char *printable);
/* Printable text cut to `width` columns, with "…" in place of its end or of its start. */
char *text_fit(const char *printable, unsigned width, bool keep_end);

/* "1,111", "12.3 ms" or "1.46 MiB". */
char *text_amount(int64_t amount, Unit unit);
/* As an amount of time, but down to "35 ns". */
char *text_duration(uint64_t nanoseconds);
/* "60.1%"; "-" if `whole` is 0. */
char *text_share(int64_t part, int64_t whole);
/* "plugin.c:35", or "" if `file` is. */
char *text_place(const char *file, uint32_t line);
/* `word` as a shell needs it, quoted only if it must be. */
char *text_for_shell(const char *word);

#endif
