#include "recorder/sources/agent/channels.h"

#include <errno.h>
#include <signal.h>

/* How far an honest stamp can lie ahead of one that we take after seeing it, in ticks. An event
 * that the host has overwritten can hold up its ring for that long: 0.7 s at 24 MHz. */
#define STAMP_SLACK (UINT64_C(1) << 24)

typedef struct {
    Stream *stream;
    unsigned file, index;
    bool calling;
    bool was_ended; /* its thread had ended before the latest drain */
} OpenChannel;

struct Channels {
    Shared *shared;
    StreamContext context;
    ChannelHandlers handlers;
    OpenChannel **by_index[MAX_SHARED_FILES]; /* MAX_CHANNELS for each file in use */
    GPtrArray *open;
    guint open_when_asked; /* how many were, when the kernel was last asked of their threads */
    GQueue calling;
    GPtrArray *ready; /* a binary heap of streams, by the stamp of the next event */
    uint64_t dropped, rejected;
};

Channels *channels_new(Shared *shared, const StreamContext *context,
                       const ChannelHandlers *handlers)
{
    Channels *channels = g_new0(Channels, 1);

    channels->shared = shared;
    channels->context = *context;
    channels->handlers = *handlers;
    channels->open = g_ptr_array_new();
    channels->ready = g_ptr_array_new();
    return channels;
}

static void take_stream_losses(Channels *channels, Stream *stream)
{
    if (stream->ring.shared->dropped)
        channels->dropped += atomic_exchange(&stream->ring.shared->dropped, 0);
    channels->rejected += stream->ring.rejected;
    stream->ring.rejected = 0;
}

static void close_channel(Channels *channels, guint position, bool reuse)
{
    OpenChannel *channel = g_ptr_array_steal_index_fast(channels->open, position);

    take_stream_losses(channels, channel->stream);
    if (channel->calling)
        g_queue_remove(&channels->calling, channel);
    channels->by_index[channel->file][channel->index] = NULL;
    shared_file_release_channel(channels->shared->files[channel->file], channel->index,
                                channel->stream->ring.shared, reuse);
    stream_free(channel->stream);
    g_free(channel);
}

void channels_free(Channels *channels)
{
    while (channels->open->len)
        close_channel(channels, 0, false);
    for (unsigned file = 0; file < MAX_SHARED_FILES; file++)
        g_free(channels->by_index[file]);
    g_ptr_array_unref(channels->open);
    g_ptr_array_unref(channels->ready);
    g_free(channels);
}

static void bind_channel(Channels *channels, OpenChannel *channel, uint32_t key)
{
    Process *process = channels->handlers.find_process(channels->context.data, key);

    /* Keys are easy to guess. */
    if (process && process->shared_files & UINT64_C(1) << channel->file)
        stream_set_thread(channel->stream,
                          process_thread_as_seen(process, channel->stream->ring.shared->tid));
}

static OpenChannel *open_channel(Channels *channels, unsigned file, unsigned index)
{
    Channel *shared = shared_file_map_channel(channels->shared->files[file], index);

    if (!shared) {
        channels->dropped++;
        return NULL;
    }

    OpenChannel *channel = g_new(OpenChannel, 1);
    *channel = (OpenChannel){ stream_new(shared), file, index };
    channels->by_index[file][index] = channel;
    g_ptr_array_add(channels->open, channel);
    return channel;
}

static void enqueue(Channels *channels, OpenChannel *channel)
{
    if (channel && !channel->calling) {
        channel->calling = true;
        g_queue_push_tail(&channels->calling, channel);
    }
}

static void collect_calls_in(Channels *channels, unsigned file)
{
    _Atomic uint32_t *calling = channels->shared->files[file]->session->calling;

    if (!channels->by_index[file])
        channels->by_index[file] = g_new0(OpenChannel *, MAX_CHANNELS);
    for (unsigned word = 0; word < MAX_CHANNELS / 32; word++) {
        for (uint32_t bits = calling[word] ? atomic_exchange(&calling[word], 0) : 0; bits;
             bits &= bits - 1) {
            const unsigned index = word * 32 + (unsigned)__builtin_ctz(bits);
            OpenChannel *channel =
                channels->by_index[file][index] ?: open_channel(channels, file, index);

            /* At any call, since the first may be a stray one from before a thread took it. */
            if (channel && !channel->stream->thread)
                bind_channel(channels, channel, channel->stream->ring.shared->process);
            enqueue(channels, channel);
        }
    }
}

static void collect_calls(Channels *channels)
{
    for (unsigned file = 0; file < channels->shared->file_count; file++)
        collect_calls_in(channels, file);
}

static Thread *running_thread(const OpenChannel *channel)
{
    Thread *thread = channel->stream->thread;

    return thread && !thread->process->stopped ? thread : NULL;
}

static void sift_down(Stream **heap, unsigned count, unsigned parent)
{
    Stream *sinking = heap[parent];

    for (unsigned child; (child = 2 * parent + 1) < count; parent = child) {
        child +=
            child + 1 < count && heap[child + 1]->ring.next.stamp < heap[child]->ring.next.stamp;
        if (heap[child]->ring.next.stamp >= sinking->ring.next.stamp)
            break;
        heap[parent] = heap[child];
    }
    heap[parent] = sinking;
}

/* The earliest stream reads on until it passes the next earliest. */
static void merge(Channels *channels, uint64_t until)
{
    Stream **heap = (Stream **)channels->ready->pdata;
    unsigned count = channels->ready->len;

    for (unsigned i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    while (count) {
        uint64_t rival = until;

        for (unsigned child = 1; child <= 2 && child < count; child++)
            rival = MIN(rival, heap[child]->ring.next.stamp);
        if (!stream_read(heap[0], &channels->context, rival) || heap[0]->ring.next.stamp >= until) {
            ring_reader_end(&heap[0]->ring);
            shared_beat(channels->shared);
            heap[0] = heap[--count];
        }
        sift_down(heap, count, 0);
    }
    stream_context_flush(&channels->context);
}

static bool is_ready(Channels *channels, OpenChannel *channel, uint64_t until)
{
    RingReader *ring = &channel->stream->ring;
    Thread *thread = running_thread(channel);

    ring_reader_begin(ring);
    if (ring->head != ring->tail)
        ring->latest = wire_stamp(channels->shared->tsc) + STAMP_SLACK;
    /* It never bound to a process, so there is nowhere to count its events. */
    for (; !channel->stream->thread && ring_reader_peek(ring); ring_reader_advance(ring))
        channels->dropped++;
    if (!thread)
        ring->tail = ring->head;
    if (!thread || !ring_reader_peek(ring) || ring->next.stamp >= until) {
        ring_reader_end(ring);
        return false;
    }
    /* We were wrong about its end, and its sites may be gone. */
    if (thread->ended)
        stream_set_thread(channel->stream, process_thread(thread->process, thread->tid));
    return true;
}

void channels_drain(Channels *channels, Timestamp now)
{
    const uint64_t until = wire_stamp(channels->shared->tsc);

    arch_order_counter(); /* no ring may be looked at before the stamp is taken */
    channels->context.now = now;
    collect_calls(channels);
    g_ptr_array_set_size(channels->ready, 0);
    for (guint i = 0; i < channels->open->len; i++) {
        OpenChannel *channel = channels->open->pdata[i];

        if (is_ready(channels, channel, until))
            g_ptr_array_add(channels->ready, channel->stream);
    }
    merge(channels, until);
}

static void serve_channel(Channels *channels, OpenChannel *channel)
{
    Channel *shared = channel->stream->ring.shared;
    const uint32_t asked = atomic_load_explicit(&shared->asked, memory_order_acquire);

    if (asked == shared->answered)
        return;

    AgentRequest request = { shared->request, .thread = running_thread(channel),
                             .hints = &shared->hints, .file = channel->file };
    shared->hints.count = 0;
    memcpy(request.values, shared->values, sizeof request.values);
    if (request.thread)
        thread_ref(request.thread);

    const uint64_t answer = channels->handlers.answer(channels->context.data, &request);
    if (request.kind == REQUEST_FORKED && !channel->stream->thread)
        bind_channel(channels, channel, (uint32_t)answer);
    g_clear_pointer(&request.thread, thread_unref);

    shared->answer = answer;
    atomic_store_explicit(&shared->answered, asked, memory_order_release);
    shared_wake(&shared->answered);
    channels->shared->expects_request = request.kind == REQUEST_RULE;
}

void channels_serve(Channels *channels)
{
    collect_calls(channels);

    for (guint waiting = channels->calling.length; waiting; waiting--) {
        OpenChannel *channel = g_queue_pop_head(&channels->calling);

        channel->calling = false;
        serve_channel(channels, channel);
        shared_beat(channels->shared);
    }
    if (channels->calling.length)
        session_ring(channels->shared->session);
}

static bool has_ended(const Thread *thread, bool ask_kernel)
{
    return thread->ended ||
           (ask_kernel && tgkill(thread->process->pid, thread->tid, 0) != 0 && errno == ESRCH);
}

static void sweep(Channels *channels, bool ask_kernel)
{
    bool any = false;

    for (guint i = 0; i < channels->open->len; i++) {
        OpenChannel *channel = channels->open->pdata[i];

        /* A scribble can have wiped out its call. */
        if (channel->stream->ring.shared->asked != channel->stream->ring.shared->answered)
            enqueue(channels, channel);
        channel->was_ended =
            channel->stream->thread && has_ended(channel->stream->thread, ask_kernel);
        any |= channel->was_ended;
    }
    if (!any)
        return;
    channels_drain(channels, clock_now());
    for (guint i = channels->open->len; i-- > 0;) {
        const OpenChannel *channel = channels->open->pdata[i];
        const Thread *thread = channel->stream->thread;

        if (!channel->was_ended || !has_ended(thread, true))
            continue;
        if (!thread->ended)
            process_end_thread(thread->process, thread->tid);
        close_channel(channels, i, true);
    }
}

void channels_sweep(Channels *channels, bool ask_kernel)
{
    enum { FEW_CHANNELS = 64 };
    const Shared *shared = channels->shared;
    bool is_wanted = false;

    for (unsigned file = 0; file < shared->file_count; file++)
        is_wanted |= atomic_exchange(&shared->files[file]->session->wants_channel, false);
    collect_calls(channels);
    /* Asking each time that their number has doubled costs a constant time for each thread. */
    ask_kernel |= is_wanted || channels->open->len > 2 * channels->open_when_asked + FEW_CHANNELS;
    sweep(channels, ask_kernel);
    if (ask_kernel)
        channels->open_when_asked = channels->open->len;
    for (unsigned file = 0; is_wanted && file < shared->file_count; file++) {
        Session *session = shared->files[file]->session;

        session->sweeps++;
        shared_wake(&session->sweeps);
    }
}

void channels_renew_stacks(Channels *channels, const Process *process)
{
    for (guint i = 0; i < channels->open->len; i++) {
        const Stream *stream = ((const OpenChannel *)channels->open->pdata[i])->stream;

        if (stream->thread && stream->thread->process == process)
            stream->ring.shared->epoch++;
    }
}

void channels_take_losses(Channels *channels, uint64_t *dropped, uint64_t *rejected)
{
    for (guint i = 0; i < channels->open->len; i++)
        take_stream_losses(channels, ((OpenChannel *)channels->open->pdata[i])->stream);
    *dropped = channels->dropped + shared_take_missed(channels->shared, MISSED_EVENTS, NULL);
    *rejected = channels->rejected;
    channels->dropped = channels->rejected = 0;
}
