/* GLib builds its locks on futexes, which ThreadSanitizer does not see. The linker puts these
 * wrappers around them, to tell it which accesses they order. */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

#define WRAP(type, name, parameters) \
    type __real_##name parameters;   \
    type __wrap_##name parameters;   \
    type __wrap_##name parameters

WRAP(void, g_mutex_lock, (GMutex * mutex))
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_mutex_unlock, (GMutex * mutex))
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(void, g_cond_wait, (GCond * condition, GMutex *mutex))
{
    __tsan_release(mutex);
    __real_g_cond_wait(condition, mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_async_queue_push, (GAsyncQueue * queue, void *item))
{
    __tsan_release(item);
    __real_g_async_queue_push(queue, item);
}

static void *received(void *item)
{
    if (item)
        __tsan_acquire(item);
    return item;
}

WRAP(void *, g_async_queue_pop, (GAsyncQueue * queue))
{
    return received(__real_g_async_queue_pop(queue));
}

WRAP(void *, g_async_queue_try_pop, (GAsyncQueue * queue))
{
    return received(__real_g_async_queue_try_pop(queue));
}

WRAP(void *, g_async_queue_timeout_pop, (GAsyncQueue * queue, guint64 timeout))
{
    return received(__real_g_async_queue_timeout_pop(queue, timeout));
}

WRAP(gboolean, g_once_init_enter, (volatile void *location))
{
    const gboolean is_first = __real_g_once_init_enter(location);

    __tsan_acquire((void *)location);
    return is_first;
}

WRAP(void, g_once_init_leave, (volatile void *location, gsize result))
{
    __tsan_release((void *)location);
    __real_g_once_init_leave(location, result);
}

/* One thread may copy the string, under a lock inside GLib, and another get that copy. */
WRAP(const char *, g_intern_string, (const char *text))
{
    static GMutex lock;

    __wrap_g_mutex_lock(&lock);
    const char *interned = __real_g_intern_string(text);
    __wrap_g_mutex_unlock(&lock);
    return interned;
}

/* A queue's own nodes pass between threads inside GLib, where no wrapper reaches. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race:g_queue_pop_tail\nrace:g_queue_push_head\n";
}
