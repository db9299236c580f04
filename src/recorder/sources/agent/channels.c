#include "recorder/sources/agent/channels.h"

#include <errno.h>
#include <signal.h>

/* How far an honest stamp can lie ahead of one that we took just before looking, in ticks. */
#define STAMP_SLACK (UINT64_C(1) << 38)

typedef struct {
    Stream *stream;
    unsigned index;
    bool calling;
    bool doomed; /* its thread had ended before the latest drain */
} Line;

struct Channels {
    Shared *shared;
    StreamContext context;
    ChannelHandlers handlers;
    Line *by_index[MAX_CHANNELS];
    GPtrArray *lines;
    GQueue calling;
    Stream *ready[MAX_CHANNELS]; /* a binary heap, by the stamp of the next event */
    uint64_t dropped, rejected;
};

Channels *channels_new(Shared *shared, const StreamContext *context,
                       const ChannelHandlers *handlers)
{
    Channels *channels = g_new0(Channels, 1);

    channels->shared = shared;
    channels->context = *context;
    channels->handlers = *handlers;
    channels->lines = g_ptr_array_new();
    return channels;
}

static void take_line_losses(Channels *channels, Stream *stream)
{
    if (stream->ring.shared->dropped)
        channels->dropped += atomic_exchange(&stream->ring.shared->dropped, 0);
    channels->rejected += stream->ring.rejected;
    stream->ring.rejected = 0;
}

static void close_line(Channels *channels, guint position, bool reuse)
{
    Line *line = g_ptr_array_steal_index_fast(channels->lines, position);

    take_line_losses(channels, line->stream);
    if (line->calling)
        g_queue_remove(&channels->calling, line);
    channels->by_index[line->index] = NULL;
    shared_release_channel(channels->shared, line->index, line->stream->ring.shared, reuse);
    stream_free(line->stream);
    g_free(line);
}

void channels_free(Channels *channels)
{
    while (channels->lines->len)
        close_line(channels, 0, false);
    g_ptr_array_unref(channels->lines);
    g_free(channels);
}

static void bind_line(Channels *channels, Line *line, uint32_t key)
{
    Process *process = channels->handlers.find_process(channels->context.data, key);

    if (process)
        stream_set_thread(line->stream,
                          process_thread_as_seen(process, line->stream->ring.shared->tid));
}

static Line *open_line(Channels *channels, unsigned index)
{
    Channel *channel = shared_map_channel(channels->shared, index);

    if (!channel) {
        channels->dropped++;
        return NULL;
    }

    Line *line = g_new(Line, 1);
    *line = (Line){ stream_new(channel), index };
    channels->by_index[index] = line;
    g_ptr_array_add(channels->lines, line);
    bind_line(channels, line, channel->process);
    return line;
}

static void enqueue(Channels *channels, Line *line)
{
    if (line && !line->calling) {
        line->calling = true;
        g_queue_push_tail(&channels->calling, line);
    }
}

static void collect_calls(Channels *channels)
{
    _Atomic uint32_t *calling = channels->shared->session->calling;

    for (unsigned word = 0; word < MAX_CHANNELS / 32; word++) {
        for (uint32_t bits = calling[word] ? atomic_exchange(&calling[word], 0) : 0; bits;
             bits &= bits - 1) {
            const unsigned index = word * 32 + (unsigned)__builtin_ctz(bits);

            enqueue(channels, channels->by_index[index] ?: open_line(channels, index));
        }
    }
}

static Thread *running_thread(const Line *line)
{
    Thread *thread = line->stream->thread;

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
static void merge(Channels *channels, unsigned count, uint64_t until)
{
    Stream **heap = channels->ready;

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

static bool is_ready(Line *line, uint64_t until)
{
    RingReader *ring = &line->stream->ring;
    Thread *thread = running_thread(line);

    ring_reader_begin(ring, until + STAMP_SLACK);
    if (!thread)
        ring->tail = ring->head;
    if (!thread || !ring_reader_peek(ring) || ring->next.stamp >= until) {
        ring_reader_end(ring);
        return false;
    }
    /* We were wrong about its end, and its sites may be gone. */
    if (thread->ended)
        stream_set_thread(line->stream, process_thread(thread->process, thread->tid));
    return true;
}

void channels_drain(Channels *channels, Timestamp now)
{
    const uint64_t until = wire_stamp(channels->shared->tsc);
    unsigned count = 0;

    __builtin_ia32_lfence(); /* no ring may be looked at before the stamp is taken */
    channels->context.now = now;
    collect_calls(channels);
    for (guint i = 0; i < channels->lines->len; i++) {
        Line *line = channels->lines->pdata[i];

        if (is_ready(line, until))
            channels->ready[count++] = line->stream;
    }
    merge(channels, count, until);
}

static void serve_line(Channels *channels, Line *line)
{
    Channel *shared = line->stream->ring.shared;
    const uint32_t asked = atomic_load_explicit(&shared->asked, memory_order_acquire);

    if (asked == shared->answered)
        return;

    AgentRequest request = { shared->request, .thread = running_thread(line),
                             .hints = &shared->hints };
    shared->hints.count = 0;
    memcpy(request.values, shared->values, sizeof request.values);
    if (request.thread)
        thread_ref(request.thread);

    const uint64_t answer = channels->handlers.answer(channels->context.data, &request);
    if (request.kind == REQUEST_FORKED && !line->stream->thread)
        bind_line(channels, line, (uint32_t)answer);
    g_clear_pointer(&request.thread, thread_unref);

    shared->answer = answer;
    atomic_store_explicit(&shared->answered, asked, memory_order_release);
    wire_wake(&shared->answered);
}

void channels_serve(Channels *channels)
{
    collect_calls(channels);

    for (guint waiting = channels->calling.length; waiting; waiting--) {
        Line *line = g_queue_pop_head(&channels->calling);

        line->calling = false;
        serve_line(channels, line);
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

void channels_sweep(Channels *channels, bool ask_kernel)
{
    bool any = false;

    for (guint i = 0; i < channels->lines->len; i++) {
        Line *line = channels->lines->pdata[i];

        /* A scribble can have wiped out its call. */
        if (line->stream->ring.shared->asked != line->stream->ring.shared->answered)
            enqueue(channels, line);
        line->doomed = line->stream->thread && has_ended(line->stream->thread, ask_kernel);
        any |= line->doomed;
    }
    if (!any)
        return;
    channels_drain(channels, clock_now());
    for (guint i = channels->lines->len; i-- > 0;) {
        const Line *line = channels->lines->pdata[i];
        const Thread *thread = line->stream->thread;

        if (!line->doomed || !has_ended(thread, true))
            continue;
        if (!thread->ended)
            process_end_thread(thread->process, thread->tid);
        close_line(channels, i, true);
    }
}

void channels_renew_stacks(Channels *channels, const Process *process)
{
    for (guint i = 0; i < channels->lines->len; i++) {
        const Stream *stream = ((const Line *)channels->lines->pdata[i])->stream;

        if (stream->thread && stream->thread->process == process)
            stream->ring.shared->epoch++;
    }
}

void channels_take_losses(Channels *channels, uint64_t *dropped, uint64_t *rejected)
{
    for (guint i = 0; i < channels->lines->len; i++)
        take_line_losses(channels, ((Line *)channels->lines->pdata[i])->stream);
    *dropped = channels->dropped + atomic_exchange(&channels->shared->session->dropped, 0);
    *rejected = channels->rejected;
    channels->dropped = channels->rejected = 0;
}
