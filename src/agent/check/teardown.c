#include "agent/check/teardown.h"

#include <pthread.h>

#include "agent/check/patterns.h"
#include "agent/check/quarantine.h"
#include "agent/check/scan.h"
#include "agent/check/watch.h"
#include "agent/hooks/malloc.h"
#include "agent/hooks/modules.h"
#include "agent/hooks/sanitizer.h"

typedef void Destructor(void *object, int status);

typedef struct {
    Destructor *destructor;
    void *object;
} Static;

static _Atomic unsigned teardowns;
static atomic_bool is_exiting;
static __thread unsigned depth __attribute__((tls_model("initial-exec")));

void teardown_begin(void)
{
    teardowns++;
    depth++;
}

void teardown_end(void)
{
    depth--;
    teardowns--;
}

unsigned teardown_depth(void)
{
    return depth;
}

static void destroy_static(void *disguised, int status)
{
    const Static dying = *(Static *)watch_disguise(disguised);

    real_heap.free(watch_disguise(disguised));
    /* Outside dlclose, the process is exiting: a teardown that never ends. */
    if (!depth) {
        teardowns++;
        if (!atomic_exchange(&is_exiting, true))
            scan_announce_exit();
    }
    WATCH_NOTE(NULL, NOTE_STATIC_DYING,
               .variable = { (uintptr_t)dying.object, (uintptr_t)dying.destructor });
    dying.destructor(dying.object, status);
    WATCH_NOTE(NULL, NOTE_STATIC_DEAD,
               .variable = { (uintptr_t)dying.object, (uintptr_t)dying.destructor });
}

INTERPOSE(int, __cxa_atexit, (Destructor * destructor, void *object, void *library))
{
    Static *built =
        agent_link.joined && !thread_is_inside() ? sanitizer_malloc_exempt(sizeof *built) : NULL;

    if (!built)
        return REAL(__cxa_atexit)(destructor, object, library);
    *built = (Static){ destructor, object };
    WATCH_NOTE(THIS_FRAME(), NOTE_STATIC_BUILT,
               .variable = { (uintptr_t)object, (uintptr_t)destructor });
    return REAL(__cxa_atexit)(destroy_static, watch_disguise(built), library);
}

INTERPOSE(int, pthread_mutex_destroy, (pthread_mutex_t * mutex))
{
    WATCH_NOTE(THIS_FRAME(), NOTE_MUTEX_DESTROYED, .mutex = { (uintptr_t)mutex });
    return REAL(pthread_mutex_destroy)(mutex);
}

INTERPOSE(void, mtx_destroy, (pthread_mutex_t * mutex))
{
    WATCH_NOTE(THIS_FRAME(), NOTE_MUTEX_DESTROYED, .mutex = { (uintptr_t)mutex });
    REAL(mtx_destroy)(mutex);
}

/* glibc leaves this in a destroyed mutex, so that it can answer EINVAL. */
static inline bool is_destroyed(const pthread_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) == -1;
}

/* Whether to leave the mutex alone: glibc would refuse one that is full of poison, and the caller
 * then mostly aborts. */
static bool inspect(pthread_mutex_t *mutex, const uintptr_t *frame)
{
    if (is_destroyed(mutex))
        WATCH_NOTE(frame, NOTE_MUTEX_USED, .mutex = { (uintptr_t)mutex, MUTEX_DESTROYED });
    else if (modules_hold((uintptr_t)mutex))
        WATCH_NOTE(frame, NOTE_MUTEX_USED, .mutex = { (uintptr_t)mutex, MUTEX_STATIC });
    else if (quarantine_holds(mutex))
        WATCH_NOTE(frame, NOTE_MUTEX_USED, .mutex = { (uintptr_t)mutex, MUTEX_FREED });
    return patterns_is_poison(*(void *const *)mutex) && quarantine_holds(mutex);
}

#define LOCKER(name, parameters, arguments)                                     \
    INTERPOSE(int, name, parameters)                                            \
    {                                                                           \
        if (UNLIKELY(is_destroyed(mutex) ||                                     \
                     atomic_load_explicit(&teardowns, memory_order_relaxed)) && \
            inspect(mutex, THIS_FRAME()))                                       \
            return 0;                                                           \
        return REAL(name) arguments;                                            \
    }

/* clang-format off */
LOCKER(pthread_mutex_lock, (pthread_mutex_t *mutex), (mutex))
LOCKER(pthread_mutex_trylock, (pthread_mutex_t *mutex), (mutex))
LOCKER(pthread_mutex_timedlock, (pthread_mutex_t *mutex, const void *until), (mutex, until))
LOCKER(pthread_mutex_clocklock, (pthread_mutex_t *mutex, int clock, const void *until),
       (mutex, clock, until))
LOCKER(mtx_lock, (pthread_mutex_t *mutex), (mutex))
LOCKER(mtx_trylock, (pthread_mutex_t *mutex), (mutex))
/* clang-format on */

/* It is here to be probed by --realtime: glibc's own for i386 loops through its first bytes. */
INTERPOSE(int, pthread_spin_lock, (pthread_spinlock_t * lock))
{
    return REAL(pthread_spin_lock)(lock);
}
