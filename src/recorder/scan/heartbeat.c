#include "recorder/scan/heartbeat.h"

#include "recorder/os/helper_thread.h"

enum { INTERVAL = 200 * G_TIME_SPAN_MILLISECOND };

struct Heartbeat {
    Shared *shared;
    GAsyncQueue *stop;
    GThread *thread; /* NULL if none could be started */
};

static void *beat(void *data)
{
    const Heartbeat *heartbeat = data;

    while (!g_async_queue_timeout_pop(heartbeat->stop, INTERVAL))
        shared_beat(heartbeat->shared);
    return NULL;
}

Heartbeat *heartbeat_start(Shared *shared)
{
    Heartbeat *heartbeat = g_new(Heartbeat, 1);

    *heartbeat = (Heartbeat){ shared, g_async_queue_new() };
    heartbeat->thread = thread_start("heartbeat", beat, heartbeat, NULL);
    return heartbeat;
}

void heartbeat_stop(Heartbeat *heartbeat)
{
    g_async_queue_push(heartbeat->stop, heartbeat);
    if (heartbeat->thread)
        g_thread_join(heartbeat->thread);
    g_async_queue_unref(heartbeat->stop);
    g_free(heartbeat);
}
