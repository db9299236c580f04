/* Pointers that libc or the kernel keeps and follows later, and that dlclose does not take back. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "agent/check/environment.h"
#include "agent/check/watch.h"
#include "agent/hooks/signal_stack.h"
#include "agent/hooks/signals.h"

LISTEN(void, handler_set, (int number, sighandler_t handler, const uintptr_t *frame))
{
    if (watch_is_own_process())
        WATCH_NOTE(frame, NOTE_ACQUIRED,
                   .resource = { RESOURCE_SIGNAL, (uint64_t)number, (uintptr_t)handler });
}

LISTEN(void, signal_stack_set, (void *start, const uintptr_t *frame))
{
    if (watch_is_own_process())
        WATCH_NOTE(frame, NOTE_ACQUIRED,
                   .resource = { RESOURCE_SIGNAL_STACK, pthread_self(), (uintptr_t)start });
}

INTERPOSE(int, timer_create, (clockid_t clock, struct sigevent *event, timer_t *timer))
{
    const int result = REAL(timer_create)(clock, event, timer);
    const bool calls = event && event->sigev_notify == SIGEV_THREAD;

    if (result == 0)
        WATCH_NOTE(THIS_FRAME(), NOTE_ACQUIRED,
                   .resource = { RESOURCE_TIMER, (uintptr_t)*timer,
                                 calls ? (uintptr_t)event->sigev_notify_function : 0 });
    return result;
}

INTERPOSE(int, timer_delete, (timer_t timer))
{
    WATCH_NOTE(NULL, NOTE_RELEASED, .resource = { RESOURCE_TIMER, (uintptr_t)timer });
    return REAL(timer_delete)(timer);
}

INTERPOSE(int, on_exit, (void (*handler)(int, void *), void *argument))
{
    const int result = REAL(on_exit)(handler, argument);

    if (result == 0)
        WATCH_NOTE(THIS_FRAME(), NOTE_ACQUIRED,
                   .resource = { RESOURCE_ON_EXIT, watch_serial(), (uintptr_t)handler,
                                 (uintptr_t)argument });
    return result;
}

INTERPOSE(int, putenv, (char *entry))
{
    char name[64] = "";

    environment_compare(NULL, NULL);

    const int result = REAL(putenv)(entry);
    environment_compare(entry, THIS_FRAME());
    /* The value may be a secret. */
    for (size_t i = 0; i < sizeof name - 1 && entry[i] && entry[i] != '='; i++)
        name[i] = entry[i];
    if (result == 0)
        watch_send(&(Note){ NOTE_ACQUIRED,
                            { .resource = { RESOURCE_PUTENV, (uintptr_t)entry, (uintptr_t)entry,
                                            (uintptr_t)&environ } },
                            name },
                   THIS_FRAME());
    return result;
}

/* The recorder looks whether the stream still has that buffer, so its closing needs no note. */
static void note_buffer(FILE *stream, const char *buffer, const uintptr_t *frame)
{
    if (buffer)
        WATCH_NOTE(frame, NOTE_ACQUIRED,
                   .resource = { RESOURCE_STREAM_BUFFER, (uintptr_t)stream, (uintptr_t)buffer,
                                 (uintptr_t)&stream->_IO_buf_base });
}

INTERPOSE(int, setvbuf, (FILE * stream, char *buffer, int mode, size_t size))
{
    note_buffer(stream, buffer, THIS_FRAME());
    return REAL(setvbuf)(stream, buffer, mode, size);
}

INTERPOSE(void, setbuffer, (FILE * stream, char *buffer, size_t size))
{
    note_buffer(stream, buffer, THIS_FRAME());
    REAL(setbuffer)(stream, buffer, size);
}

INTERPOSE(void, setbuf, (FILE * stream, char *buffer))
{
    note_buffer(stream, buffer, THIS_FRAME());
    REAL(setbuf)(stream, buffer);
}

/* The hook for fclose, in descriptors.c, releases it. */
INTERPOSE(FILE *, fopencookie, (void *cookie, const char *mode, cookie_io_functions_t functions))
{
    FILE *stream = REAL(fopencookie)(cookie, mode, functions);

    if (stream)
        WATCH_NOTE(THIS_FRAME(), NOTE_ACQUIRED,
                   .resource = { RESOURCE_COOKIE_STREAM, (uintptr_t)stream,
                                 (uintptr_t)functions.write ?: (uintptr_t)functions.read,
                                 (uintptr_t)cookie });
    return stream;
}
