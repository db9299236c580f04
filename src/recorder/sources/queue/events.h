/* The queue that takes events from the sampler's threads to its sink, in order of time. */
#ifndef PLUGPROF_RECORDER_SOURCES_QUEUE_EVENTS_H
#define PLUGPROF_RECORDER_SOURCES_QUEUE_EVENTS_H

#include "recorder/sources/queue/sink.h"

typedef enum {
    /* Each of these becomes one call of the sink. */
    EVENT_SAMPLE,
    EVENT_MAPPED,
    EVENT_STARTED,
    EVENT_EXECUTED,
    EVENT_RENAMED,
    EVENT_THREAD_ENDED,
    EVENT_CRASHED,
    EVENT_LAST_STACK,
    EVENT_JOB_STOPPED,
    EVENT_REAPED,
    EVENT_BLIND_SPOT,
    /* These reach the sink as activity, if that is wanted. */
    EVENT_SCHEDULED,
    EVENT_PREEMPTED,
    EVENT_BLOCKED,
    EVENT_SWITCHES_LOST,
    EVENT_FAULT,
    EVENT_WAIT_STACK,
    /* These stay within the sampler. */
    EVENT_PAUSED,
    EVENT_RESUMED,
    EVENT_NO_CHILDREN,
} SamplerEventType;

typedef struct {
    SamplerEventType type;
    TaskMoment at;
    StackCopy *stack_copy; /* owned; or NULL */
    char *text;            /* owned: a mapping's path, a thread's name, a core file, a message */
    union {
        Weight weight;
        Mapping mapping; /* without `text`: something changed */
        TaskMoment parent;
        Crash crash;
        BlindSpot blind_spot;
        int status;
    };
} Event;

/* Calls a member of a SamplerSink, unless it is NULL. */
#define SINK_CALL(sink, member, ...) ((sink)->member ? (sink)->member(__VA_ARGS__) : (void)0)

/* Any thread may add to it; one thread takes from it. */
typedef struct EventQueue EventQueue;

/* `wake` asks the taker to come; it may be NULL. */
EventQueue *event_queue_new(void (*wake)(void *data), void *data);
void event_queue_free(EventQueue *queue);

/* Takes over what `event` owns. */
void event_queue_add(EventQueue *queue, const Event *event);
void event_queue_add_blind_spot(EventQueue *queue, const BlindSpot *blind_spot);
/* Whether the taker is so far behind that samples should be dropped. */
bool event_queue_is_full(EventQueue *queue);
/* Asks the taker to come soon. */
void event_queue_wake(EventQueue *queue);
/* Waits until all that was added is handled, or the queue is closed. One thread at a time. */
void event_queue_flush(EventQueue *queue);
/* From now on event_queue_flush() does not wait. */
void event_queue_close(EventQueue *queue);

typedef void EventHandler(void *data, const Event *event);

/* Handles and removes the events before `until`. Their times never go backwards. */
void event_queue_take(EventQueue *queue, Timestamp until, EventHandler *handle, void *data);

#endif
