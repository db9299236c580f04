/* plugprof: profile from inside a plugin. For C99 and C++.
 *
 *     PlugprofError error;
 *
 *     if (plugprof_start("decode.plugprof", NULL, 0, &error) != 0)
 *         fprintf(stderr, "%s\n", error.reason);
 *     decode();
 *     plugprof_stop(NULL);
 *
 * There is nothing to link. The calls reach the agent if the host has it, by
 * LD_PRELOAD=$(plugprof path agent) or under `plugprof record`; otherwise they do nothing, and
 * those that return a result return ENOSYS. Where no preload is possible, link the library
 * (`pkg-config --libs plugprof`): it gives CPU profiles, but no heap data.
 *
 * Any thread may make any call, from constructors and destructors too, but not from a signal
 * handler. No call changes errno, allocates, or is a cancellation point.
 *
 * SPDX-License-Identifier: MIT */
#ifndef PLUGPROF_H
#define PLUGPROF_H

#include <errno.h>
#include <stddef.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef PLUGPROF_IMPLEMENTATION
#define PLUGPROF_API __attribute__((visibility("default")))
#else
#define PLUGPROF_API __attribute__((visibility("default"), weak))
#endif

/* A call that takes one returns 0, or an errno value and a sentence with the cause and the remedy.
 * After a success `reason` is empty, or holds a caveat. The pointer may be NULL. */
typedef struct {
    char reason[512];
} PlugprofError;

enum {
    PLUGPROF_CHOSEN_THREADS = 1, /* sample no thread until one calls plugprof_add_thread() */
    PLUGPROF_NEED_HEAP = 2       /* fail with ENOTSUP sooner than record without heap data */
};

/* Starts recording into `output`, where %p is the pid; NULL stands for $PLUGPROF_OUTPUT, or else
 * COMMAND.PID.plugprof. `options` is NULL, or options of `plugprof record` as typed in a shell.
 *
 * If the process is being recorded already, that recording keeps its file and its options, and is
 * resumed if it was paused. EALREADY if this process has started and not stopped. */
PLUGPROF_API int plugprof_start(const char *output, const char *options, unsigned flags,
                                PlugprofError *error);
/* Undoes plugprof_start(); ESRCH if there is none to undo. A file that it began is now complete.
 * Exit does the same, as does unloading the linked library. */
PLUGPROF_API int plugprof_stop(PlugprofError *error);
/* Brings the file up to date and records on. ESRCH if nothing is being recorded. */
PLUGPROF_API int plugprof_flush(PlugprofError *error);

/* Chooses the calling thread: only chosen threads are sampled from now on. Call it before or after
 * plugprof_start(). The choice lasts until the thread takes it back or ends. */
PLUGPROF_API int plugprof_add_thread(PlugprofError *error);
PLUGPROF_API int plugprof_remove_thread(PlugprofError *error);

/* What the calling thread does in between stands under [region NAME] in reports. Regions nest.
 * `name` is copied. */
PLUGPROF_API void plugprof_region_begin(const char *name);
PLUGPROF_API void plugprof_region_end(void);

/* Tell of blocks that come from an allocator of your own, so that they count like malloc's. `pool`
 * is any address that stands for it. plugprof_pool_reset() frees all its blocks at once. */
PLUGPROF_API void plugprof_pool_allocated(const void *pool, const void *block, size_t size);
PLUGPROF_API void plugprof_pool_freed(const void *pool, const void *block);
PLUGPROF_API void plugprof_pool_reset(const void *pool);

typedef struct {
    size_t blocks, bytes;
} PlugprofLeftovers;

/* Checks that all that the calling thread allocates in between has been freed, by any thread.
 * plugprof_check_end() returns 0 only if that is certain; ENOTEMPTY, with the amount in `left`
 * (which may be NULL) and the largest source in `error`, if something is left. A check is a region
 * too, and needs no plugprof_start(). ENOTSUP if not every allocation can be seen. */
PLUGPROF_API int plugprof_check_begin(const char *name, PlugprofError *error);
PLUGPROF_API int plugprof_check_end(PlugprofLeftovers *left, PlugprofError *error);

#ifndef PLUGPROF_IMPLEMENTATION

/* The rest makes each call safe where plugprof is absent: it goes to a stand-in, so that its
 * arguments are evaluated all the same. */

static inline int plugprof_absent_(PlugprofError *error)
{
    static const char reason[] =
        "plugprof is not in this process. Start it with LD_PRELOAD=$(plugprof path agent), or link "
        "with `pkg-config --libs plugprof`";

    if (error)
        memcpy(error->reason, reason, sizeof reason);
    return ENOSYS;
}

static inline int plugprof_no_start_(const char *output, const char *options, unsigned flags,
                                     PlugprofError *error)
{
    (void)output, (void)options, (void)flags;
    return plugprof_absent_(error);
}

static inline int plugprof_no_check_(const char *name, PlugprofError *error)
{
    (void)name;
    return plugprof_absent_(error);
}

static inline int plugprof_no_result_(PlugprofLeftovers *left, PlugprofError *error)
{
    if (left)
        left->blocks = left->bytes = 0;
    return plugprof_absent_(error);
}

static inline void plugprof_no_note_(int unused, ...)
{
    (void)unused;
}

#define PLUGPROF_CALL_(function, stand_in, ...) \
    (function ? function(__VA_ARGS__) : stand_in(__VA_ARGS__))
#define PLUGPROF_NOTE_(function, ...) \
    (function ? function(__VA_ARGS__) : plugprof_no_note_(0, __VA_ARGS__))

#define plugprof_start(...) PLUGPROF_CALL_(plugprof_start, plugprof_no_start_, __VA_ARGS__)
#define plugprof_stop(error) PLUGPROF_CALL_(plugprof_stop, plugprof_absent_, error)
#define plugprof_flush(error) PLUGPROF_CALL_(plugprof_flush, plugprof_absent_, error)
#define plugprof_add_thread(error) PLUGPROF_CALL_(plugprof_add_thread, plugprof_absent_, error)
#define plugprof_remove_thread(error) \
    PLUGPROF_CALL_(plugprof_remove_thread, plugprof_absent_, error)
#define plugprof_region_begin(...) PLUGPROF_NOTE_(plugprof_region_begin, __VA_ARGS__)
#define plugprof_region_end() (plugprof_region_end ? plugprof_region_end() : plugprof_no_note_(0))
#define plugprof_pool_allocated(...) PLUGPROF_NOTE_(plugprof_pool_allocated, __VA_ARGS__)
#define plugprof_pool_freed(...) PLUGPROF_NOTE_(plugprof_pool_freed, __VA_ARGS__)
#define plugprof_pool_reset(...) PLUGPROF_NOTE_(plugprof_pool_reset, __VA_ARGS__)
#define plugprof_check_begin(...) \
    PLUGPROF_CALL_(plugprof_check_begin, plugprof_no_check_, __VA_ARGS__)
#define plugprof_check_end(...) PLUGPROF_CALL_(plugprof_check_end, plugprof_no_result_, __VA_ARGS__)

#endif

#ifdef __cplusplus
}
#endif

#endif
