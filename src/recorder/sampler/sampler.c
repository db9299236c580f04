#include "recorder/sampler/sampler.h"

#include <signal.h>
#include <sys/wait.h>

#include "recorder/sampler/perf.h"
#include "recorder/sampler/waiter.h"

struct Sampler {
    SamplerOptions options;
    SamplerSink sink;
    void *data;
    EventQueue *queue;
    Perf *perf;
    Waiter *waiter;
    bool has_children;
};

static void add_death(void *data, pid_t pid, int status, uint64_t cpu)
{
    Sampler *sampler = data;
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    Event crash;

    if ((signal == SIGSEGV || signal == SIGBUS) && sampler->perf &&
        perf_find_fatal_fault(sampler->perf, pid, &crash)) {
        crash.at.time = clock_now();
        crash.crash.signal = signal;
        event_queue_add(sampler->queue, &crash);
    }
    event_queue_add(sampler->queue,
                    &(Event){ EVENT_REAPED, { pid, pid, clock_now() }, .reaped = { status, cpu } });
    event_queue_wake(sampler->queue);
}

Sampler *sampler_start(const SamplerOptions *options, const SamplerSink *sink, void *data,
                       char **notice, GError **error)
{
    static const WaiterClient reaper = { .changed = add_death };
    g_autoptr(Sampler) sampler = g_new(Sampler, 1);
    g_autoptr(GError) refusal = NULL;

    *notice = NULL;
    *sampler = (Sampler){ *options, *sink, data, event_queue_new(sink->wake, data) };
    sampler->perf = perf_start(options, sampler->queue, &refusal);
    if (!sampler->perf && (options->kind != SAMPLER_AUTO || !options->launched)) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return NULL;
    }
    if (options->launched) {
        sampler->has_children = true;
        sampler->waiter = waiter_start(&reaper, sampler, sampler->queue, error);
        if (!sampler->waiter)
            return NULL;
    } else {
        event_queue_add(sampler->queue,
                        &(Event){ EVENT_MAPPED, { options->pid, options->pid, clock_now() } });
    }
    if (refusal && options->frequency)
        *notice = g_strdup_printf("there will be no CPU data: %s", refusal->message);
    return g_steal_pointer(&sampler);
}

void sampler_free(Sampler *sampler)
{
    event_queue_close(sampler->queue);
    g_clear_pointer(&sampler->waiter, waiter_free);
    g_clear_pointer(&sampler->perf, perf_free);
    event_queue_free(sampler->queue);
    g_free(sampler);
}

const char *sampler_name(const Sampler *sampler)
{
    return sampler->perf && sampler->options.frequency ? "perf" : "";
}

bool sampler_follows_processes(const Sampler *sampler)
{
    return sampler->perf;
}

static void tell_sink(void *data, const Event *event)
{
    Sampler *sampler = data;
    const SamplerSink *sink = &sampler->sink;
    Event told = *event;

    switch (event->type) {
    case EVENT_SAMPLE:
        sink->sample(sampler->data, event->at, event->snapshot, event->weight);
        break;
    case EVENT_MAPPED:
        told.mapping.path = event->text;
        sink->mapped(sampler->data, event->at, event->text ? &told.mapping : NULL);
        break;
    case EVENT_STARTED:
        sink->started(sampler->data, event->at, event->parent);
        break;
    case EVENT_EXECUTED:
        sink->executed(sampler->data, event->at);
        sink->renamed(sampler->data, event->at, event->text);
        break;
    case EVENT_RENAMED:
        sink->renamed(sampler->data, event->at, event->text);
        break;
    case EVENT_THREAD_ENDED:
        sink->thread_ended(sampler->data, event->at);
        break;
    case EVENT_CRASHED:
        told.crash.dump = event->text;
        sink->crashed(sampler->data, event->at, event->snapshot, &told.crash);
        break;
    case EVENT_LAST_STACK:
        sink->last_stack(sampler->data, event->at, event->snapshot);
        break;
    case EVENT_REAPED:
        sink->reaped(sampler->data, event->at, event->reaped.status);
        break;
    case EVENT_BLIND_SPOT:
        told.blind_spot.message = event->text;
        sink->blind_spot(sampler->data, &told.blind_spot);
        break;
    case EVENT_NO_CHILDREN:
        sampler->has_children = false;
        break;
    default:
        break;
    }
}

void sampler_drain(Sampler *sampler, Timestamp until)
{
    if (sampler->perf)
        perf_collect(sampler->perf);
    event_queue_take(sampler->queue, until, tell_sink, sampler);
}

void sampler_finish(Sampler *sampler)
{
    sampler_set_paused(sampler, true);
    sampler_drain(sampler, UINT64_MAX);
}

void sampler_set_paused(Sampler *sampler, bool paused)
{
    if (sampler->perf)
        perf_set_paused(sampler->perf, paused);
}

bool sampler_has_children(const Sampler *sampler)
{
    return sampler->has_children;
}
