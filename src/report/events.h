/* What happened in a run, in words that every format shares. The text is not yet printable; free it
 * with g_free(). */
#ifndef PLUGPROF_REPORT_EVENTS_H
#define PLUGPROF_REPORT_EVENTS_H

#include "profile/selection.h"

/* "1.24 s; CPU at 999 Hz (perf); every allocation" */
char *describe_run(const ProfileRun *run);
/* "stacks through a.so, thread main"; "" if it keeps everything. */
char *describe_filter(const Selection *selection);
/* Sentences on what the filter's range does and does not apply to; "" if it has none. */
char *describe_range_scope(const Selection *selection);
/* A whole sentence without its full stop: who ended, how and when, and where if it crashed. */
char *describe_ending(const Profile *profile, const ExitRecord *ending);
/* "the host crashed", or the like, if any process crashed or a signal ended the host. Otherwise
 * NULL. The text is constant. */
const char *describe_death(const Profile *profile);
/* The count, then the message, which begins with what was counted. */
char *describe_blind_spot(const BlindSpotRecord *spot);
/* What plugprof's own work in the host cost, and how to lower that. NULL unless the selection
 * leaves some out. */
char *describe_overhead(const Selection *selection);
/* "plugin.c:35", or what a marker stands for, or "". */
char *describe_site(const Names *names, const SourceSite *site);
/* "worker (1234)" */
char *describe_thread(const ThreadRecord *thread);
/* "SIGSEGV" */
char *describe_signal(uint32_t signal);

/* Whether it is worth telling: the end of a host, or the crash of any process. */
bool ending_is_notable(const Profile *profile, const ExitRecord *ending);
/* Whether a signal that stands for a fault or an abort ended it. */
bool ending_is_crash(const ExitRecord *ending);

/* For each process, by number, the LastStackRecord of its threads; NULL for none. */
GPtrArray *last_stacks_by_process(const Profile *profile);

/* A sentence on the allocators other than malloc that were followed; NULL if none was. */
char *describe_allocators(const Profile *profile);

#endif
