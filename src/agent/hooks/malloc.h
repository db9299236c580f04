/* The host's allocator, and the shape of every hook that leads to it. */
#ifndef PLUGPROF_AGENT_HOOKS_MALLOC_H
#define PLUGPROF_AGENT_HOOKS_MALLOC_H

#include "agent/hooks/heap.h"
#include "agent/hooks/heap_call.h"

typedef struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    /* These may be NULL. */
    void (*free_sized)(void *, size_t);
    void (*free_aligned_sized)(void *, size_t, size_t);
    void *(*mallocx)(size_t, int);
    void *(*rallocx)(void *, size_t, int);
    void (*dallocx)(void *, int);
    void (*sdallocx)(void *, size_t, int);
} Allocator;

extern Allocator real_heap __attribute__((visibility("hidden")));

/* The C++ runtime asks malloc for more than operator new was asked for when that is 0 or aligned.
 * This gives the thread's next allocation, if it has that larger size, the requested one. */
void malloc_expect(size_t size, size_t alignment);
/* An allocator's own operator new may call its aligned_alloc. This leaves the thread's next
 * allocation unrecorded if it has this size; 0 takes that back. */
void malloc_ignore(size_t size);

/* glibc installs a handler for signal 33 when it makes its first thread, even one that the host has
 * not asked for, and calls calloc() next. The topic is told of that while the flag is set. */
extern _Atomic bool awaits_first_thread __attribute__((visibility("hidden")));
TOPIC(void, first_thread_made, (void));

static inline void check_for_first_thread(void)
{
    if (UNLIKELY(awaits_first_thread) && !*glibc_single_threaded)
        NOTIFY(first_thread_made);
}

/* The real call is made inside the agent's bracket, so that an allocator whose functions call each
 * other is counted once. */
#define RECORD_FREE(block, call)                                                           \
    do {                                                                                   \
        Thread *thread_ = thread_enter();                                                  \
        const uint32_t slot_ = heap_call_begin(thread_, (uintptr_t)(block), THIS_FRAME()); \
                                                                                           \
        if (thread_)                                                                       \
            heap_freeing(thread_, block, slot_);                                           \
        call;                                                                              \
        if (thread_) {                                                                     \
            heap_call_end();                                                               \
            thread_leave();                                                                \
        }                                                                                  \
    } while (0)

#endif
