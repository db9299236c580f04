#include "recorder/sources/queue/events.h"

/* Seconds of deep stacks from many CPUs: enough to sit out the reading of a large module. */
enum { MAX_BACKLOG = 256 << 20 };

struct EventQueue {
    void (*wake)(void *data);
    void *wake_data;

    GMutex lock;
    GCond progress;
    GArray *incoming;
    size_t backlog;    /* bytes */
    Timestamp awaited; /* a flush waits for the events up to this time; or 0 */
    bool closed;

    /* The taker's own. */
    GArray *sorted;
    Timestamp latest;
};

static size_t event_size(const Event *event)
{
    return sizeof *event +
           (event->stack_copy ? sizeof(StackCopy) + event->stack_copy->stack_size : 0);
}

static void clear_event(Event *event)
{
    g_free(event->stack_copy);
    g_free(event->text);
}

static void free_events(GArray *events)
{
    for (guint i = 0; i < events->len; i++)
        clear_event(&g_array_index(events, Event, i));
    g_array_unref(events);
}

EventQueue *event_queue_new(void (*wake)(void *data), void *data)
{
    EventQueue *queue = g_new0(EventQueue, 1);

    queue->wake = wake;
    queue->wake_data = data;
    g_mutex_init(&queue->lock);
    g_cond_init(&queue->progress);
    queue->incoming = g_array_new(false, false, sizeof(Event));
    queue->sorted = g_array_new(false, false, sizeof(Event));
    return queue;
}

void event_queue_free(EventQueue *queue)
{
    free_events(queue->incoming);
    free_events(queue->sorted);
    g_cond_clear(&queue->progress);
    g_mutex_clear(&queue->lock);
    g_free(queue);
}

void event_queue_add(EventQueue *queue, const Event *event)
{
    g_mutex_lock(&queue->lock);
    g_array_append_vals(queue->incoming, event, 1);
    queue->backlog += event_size(event);
    g_mutex_unlock(&queue->lock);
}

void event_queue_add_blind_spot(EventQueue *queue, const BlindSpot *blind_spot)
{
    event_queue_add(queue,
                    &(Event){ EVENT_BLIND_SPOT, .at.time = clock_now(),
                              .text = g_strdup(blind_spot->message), .blind_spot = *blind_spot });
}

bool event_queue_is_full(EventQueue *queue)
{
    g_mutex_lock(&queue->lock);
    const bool full = queue->backlog > MAX_BACKLOG;
    g_mutex_unlock(&queue->lock);
    return full;
}

void event_queue_wake(EventQueue *queue)
{
    if (queue->wake)
        queue->wake(queue->wake_data);
}

void event_queue_flush(EventQueue *queue)
{
    g_mutex_lock(&queue->lock);
    queue->awaited = clock_now();
    g_mutex_unlock(&queue->lock);
    event_queue_wake(queue);

    g_mutex_lock(&queue->lock);
    while (queue->awaited && !queue->closed)
        g_cond_wait(&queue->progress, &queue->lock);
    g_mutex_unlock(&queue->lock);
}

void event_queue_close(EventQueue *queue)
{
    g_mutex_lock(&queue->lock);
    queue->closed = true;
    g_cond_signal(&queue->progress);
    g_mutex_unlock(&queue->lock);
}

static int compare_times(const void *left, const void *right)
{
    const Timestamp first = ((const Event *)left)->at.time;
    const Timestamp second = ((const Event *)right)->at.time;

    return (first > second) - (first < second);
}

void event_queue_take(EventQueue *queue, Timestamp until, EventHandler *handle, void *data)
{
    GArray *sorted = queue->sorted;

    g_mutex_lock(&queue->lock);
    const guint arrived = queue->incoming->len;
    const bool ends_flush = queue->awaited && queue->awaited < until;
    g_array_append_vals(sorted, queue->incoming->data, arrived);
    g_array_set_size(queue->incoming, 0);
    g_mutex_unlock(&queue->lock);

    if (arrived)
        g_array_sort(sorted, compare_times); /* stable */

    guint taken = 0;
    size_t bytes = 0;
    for (; taken < sorted->len && g_array_index(sorted, Event, taken).at.time < until; taken++) {
        Event *event = &g_array_index(sorted, Event, taken);

        /* A record is stamped before it is published, so one can arrive a moment late. */
        queue->latest = event->at.time = MAX(event->at.time, queue->latest);
        handle(data, event);
        bytes += event_size(event);
        clear_event(event);
    }
    queue->latest = MAX(queue->latest, until);
    if (!taken && !ends_flush)
        return;
    g_array_remove_range(sorted, 0, taken);

    g_mutex_lock(&queue->lock);
    queue->backlog -= bytes;
    if (ends_flush) {
        queue->awaited = 0;
        g_cond_signal(&queue->progress);
    }
    g_mutex_unlock(&queue->lock);
}
