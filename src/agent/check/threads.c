/* Threads, their keys and their destructors. */
#include <pthread.h>

#include "agent/check/state.h"
#include "agent/hooks/malloc.h"
#include "agent/hooks/sanitizer.h"
#include "agent/hooks/signal_stack.h"

typedef void Destructor(void *);

typedef struct {
    void *(*routine)(void *);
    void *argument;
    uintptr_t serial;
} Start;

static void read_attributes(void **lowest, size_t *size, int *state)
{
    BLOCK_SIGNALS();
    pthread_attr_t attributes;

    /* pthread_getattr_np() allocates, and also asks for the thread's affinity. */
    if (sanitizer_starts_threads || !system_permits(SYS_sched_getaffinity))
        return;
    thread_forward_all();
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, lowest, size);
        pthread_attr_getdetachstate(&attributes, state);
        pthread_attr_destroy(&attributes);
    }
    thread_leave();
}

/* The stack's bounds let a scan pass over it when the thread has ended and glibc keeps it. */
static void note_beginning(uintptr_t serial, const void *frame)
{
    void *lowest = NULL;
    size_t size = 0;
    int state = PTHREAD_CREATE_DETACHED;

    /* Before the look at its state: a detach that the look misses then comes after this note. */
    WATCH_NOTE(NULL, NOTE_ACQUIRED, .resource = { RESOURCE_JOINABLE, pthread_self(), 0, serial });
    read_attributes(&lowest, &size, &state);
    if (state == PTHREAD_CREATE_DETACHED)
        WATCH_NOTE(NULL, NOTE_RELEASED, .resource = { RESOURCE_JOINABLE, pthread_self() });
    WATCH_NOTE(NULL, NOTE_THREAD_BEGAN,
               .thread = { serial, pthread_self(), (uintptr_t)lowest, (uintptr_t)frame,
                           (uintptr_t)lowest + size, arch_thread_pointer() });
}

static void note_end(void *serial)
{
    state_compare_thread();
    WATCH_NOTE(NULL, NOTE_THREAD_ENDED, .thread = { (uintptr_t)serial, pthread_self() });
}

/* Not inlined, so that no frame of the thread keeps the freed block's address. */
static __attribute__((noinline)) Start take_start(void *disguised)
{
    Start *block = watch_disguise(disguised);
    const Start start = *block;

    wipe_memory(block, sizeof *block);
    real_heap.free(block);
    return start;
}

/* A thread says when it ends, since the kernel still lists it for a moment after a join. */
static void *run_thread(void *disguised)
{
    const Start start = take_start(disguised);
    void *result;

    signal_stack_give_spare();
    note_beginning(start.serial, THIS_FRAME());
    state_compare_thread();
    pthread_cleanup_push(note_end, (void *)start.serial);
    result = start.routine(start.argument);
    pthread_cleanup_pop(true);
    return result;
}

static Start *prepare(void *(*routine)(void *), void *argument, const uintptr_t *frame)
{
    KEEP_ERRNO();
    Start *start =
        agent_link.joined && !thread_is_inside() ? sanitizer_malloc_exempt(sizeof *start) : NULL;

    if (start) {
        *start = (Start){ routine, argument, watch_serial() };
        WATCH_NOTE(frame, NOTE_ACQUIRED,
                   .resource = { RESOURCE_THREAD, start->serial, (uintptr_t)routine });
    }
    return start;
}

static int finish(Start *start, int error)
{
    if (error) {
        WATCH_NOTE(NULL, NOTE_RELEASED, .resource = { RESOURCE_THREAD, start->serial });
        real_heap.free(start);
    }
    return error;
}

INTERPOSE(int, pthread_create,
          (pthread_t * thread, const void *attributes, void *(*routine)(void *), void *argument))
{
    Start *start = prepare(routine, argument, THIS_FRAME());

    if (!start)
        return REAL(pthread_create)(thread, attributes, routine, argument);
    return finish(start,
                  REAL(pthread_create)(thread, attributes, run_thread, watch_disguise(start)));
}

/* Its routine returns an int, in the register that would hold the pointer. */
INTERPOSE(int, thrd_create, (pthread_t * thread, void *(*routine)(void *), void *argument))
{
    Start *start = prepare(routine, argument, THIS_FRAME());

    if (!start)
        return REAL(thrd_create)(thread, routine, argument);
    return finish(start, REAL(thrd_create)(thread, run_thread, watch_disguise(start)));
}

#define JOINER(name, parameters, arguments)                                             \
    INTERPOSE(int, name, parameters)                                                    \
    {                                                                                   \
        const int error = REAL(name) arguments;                                         \
                                                                                        \
        if (!error)                                                                     \
            WATCH_NOTE(NULL, NOTE_RELEASED, .resource = { RESOURCE_JOINABLE, thread }); \
        return error;                                                                   \
    }

/* clang-format off */
JOINER(pthread_join, (pthread_t thread, void **result), (thread, result))
JOINER(pthread_tryjoin_np, (pthread_t thread, void **result), (thread, result))
JOINER(pthread_timedjoin_np, (pthread_t thread, void **result, const void *until),
       (thread, result, until))
JOINER(pthread_clockjoin_np, (pthread_t thread, void **result, int clock, const void *until),
       (thread, result, clock, until))
#if __TIMESIZE == 32
JOINER(__pthread_timedjoin_np64, (pthread_t thread, void **result, const void *until),
       (thread, result, until))
JOINER(__pthread_clockjoin_np64, (pthread_t thread, void **result, int clock, const void *until),
       (thread, result, clock, until))
#endif
JOINER(pthread_detach, (pthread_t thread), (thread))
JOINER(thrd_join, (pthread_t thread, int *result), (thread, result))
JOINER(thrd_detach, (pthread_t thread), (thread))
/* clang-format on */

#define KEY_MAKER(name)                                                            \
    INTERPOSE(int, name, (pthread_key_t * key, Destructor * destructor))           \
    {                                                                              \
        const int error = REAL(name)(key, destructor);                             \
                                                                                   \
        if (!error)                                                                \
            WATCH_NOTE(THIS_FRAME(), NOTE_ACQUIRED,                                \
                       .resource = { RESOURCE_KEY, *key, (uintptr_t)destructor }); \
        return error;                                                              \
    }

KEY_MAKER(pthread_key_create)
KEY_MAKER(tss_create)

/* glibc keeps the value of a deleted key, which no one can get at, and which would hide a leak. */
static void forget_key(pthread_key_t key)
{
    if (pthread_getspecific(key))
        pthread_setspecific(key, NULL);
    WATCH_NOTE(NULL, NOTE_RELEASED, .resource = { RESOURCE_KEY, key });
}

INTERPOSE(int, pthread_key_delete, (pthread_key_t key))
{
    forget_key(key);
    return REAL(pthread_key_delete)(key);
}

INTERPOSE(void, tss_delete, (pthread_key_t key))
{
    forget_key(key);
    REAL(tss_delete)(key);
}

INTERPOSE(int, __cxa_thread_atexit_impl, (Destructor * destructor, void *object, void *library))
{
    WATCH_NOTE(THIS_FRAME(), NOTE_THREAD_DESTRUCTOR, .library = { (uintptr_t)library });
    return REAL(__cxa_thread_atexit_impl)(destructor, object, library);
}
