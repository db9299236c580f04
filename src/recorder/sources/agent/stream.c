#include "recorder/sources/agent/stream.h"

#include "recorder/accounting/heap/pools.h"
#include "recorder/modules/address_space.h"

Stream *stream_new(Channel *channel)
{
    Stream *stream = g_new0(Stream, 1);

    stream->ring.shared = channel;
    return stream;
}

void stream_free(Stream *stream)
{
    g_clear_pointer(&stream->thread, thread_unref);
    g_free(stream);
}

void stream_set_thread(Stream *stream, Thread *thread)
{
    if (stream->thread)
        memset(stream->sites, 0, sizeof stream->sites);
    g_clear_pointer(&stream->thread, thread_unref);
    stream->thread = thread_ref(thread);
}

/* No frame for the agent's own, which never show. */
static uint64_t tail_call_at(const Stream *stream, uint64_t location)
{
    AddressSpace *space = stream->thread->process->space;
    ProbeMap *probes = address_space_probes(space);

    return probes ? probe_map_tail_call(probes, address_space_memory(space), location) : 0;
}

static FrameId frame_at(const StreamContext *context, const Stream *stream, uint64_t location)
{
    const FrameId frame =
        address_space_frame(stream->thread->process->space, location, context->now);

    if (!frame.value)
        return stacks_marker(context->stacks, "[unknown]");

    const Module *module = stacks_get_frame(context->stacks, frame)->module;
    return module && module->is_agent ? (FrameId){ 0 } : frame;
}

static StackId cut_root(const StreamContext *context, const Stream *stream)
{
    return stacks_push(context->stacks, stream->thread->root,
                       stacks_marker(context->stacks, MARKER_TRUNCATED));
}

static void read_stack(Stream *stream, const StreamContext *context)
{
    const volatile StackEvent *event = ring_reader_event(&stream->ring);
    const unsigned added = (stream->ring.next.size - sizeof *event) / sizeof(WireU64);
    const unsigned kept = event->kept;
    const bool cut = event->cut;
    Slot *slot = &stream->slots[stream->ring.next.slot];

    *slot = (Slot){ 0 };
    stream->sites[stream->ring.next.slot] = (SiteId){ 0 };
    if (kept > stream->depth || kept + added > UNWIND_MAX_DEPTH) {
        stream->ring.rejected++;
        stream->depth = 0;
        return;
    }
    stream->depth = kept + added;
    for (unsigned i = 0; i < added; i++) {
        const uint64_t location = event->locations[i], jump = tail_call_at(stream, location);

        stream->frames[kept + i] = frame_at(context, stream, location);
        stream->jumps[kept + i] = jump ? frame_at(context, stream, jump) : (FrameId){ 0 };
    }

    const StackId root = cut ? cut_root(context, stream) : stream->thread->root;
    const unsigned unchanged = root.value == stream->root.value ? kept : 0;
    StackId stack = unchanged ? stream->path[unchanged - 1] : root;
    stream->root = root;
    for (unsigned i = unchanged; i < stream->depth; i++) {
        if (stream->frames[i].value)
            stack = stacks_push(context->stacks, stack, stream->frames[i]);
        if (stream->jumps[i].value)
            stack = stacks_push(context->stacks, stack, stream->jumps[i]);
        stream->path[i] = stack;
    }

    while (stack.value != root.value &&
           catalog_is_allocator(context->catalog, stacks_leaf(context->stacks, stack)))
        stack = stacks_parent(context->stacks, stack);
    *slot = (Slot){ stack, cut };
}

static SiteId find_site(Stream *stream, const StreamContext *context, uint32_t number)
{
    const Slot slot = stream->slots[number];

    if (!slot.stack.value)
        return heap_accounting_site(context->heap, stream->thread, cut_root(context, stream), true);
    stream->sites[number] =
        heap_accounting_site(context->heap, stream->thread, slot.stack, slot.cut);
    return stream->sites[number];
}

static void read_note(Stream *stream, const StreamContext *context)
{
    const volatile NoteEvent *event = ring_reader_event(&stream->ring);
    const uint32_t claimed = event->text_length;
    const size_t length = MIN(claimed, stream->ring.next.size - sizeof *event);
    g_autofree char *text = g_strndup((const char *)event->text, length);
    const AgentNote note = { event->kind, event->payload, text,
                             stream->slots[stream->ring.next.slot].stack };

    context->note(context->data, stream->thread, &note);
}

void stream_context_flush(StreamContext *context)
{
    heap_accounting_apply(context->heap, context->changes, context->pending);
    context->pending = 0;
}

/* The checks hear of it while the block is still in the table. */
static void tell_of_free(Stream *stream, StreamContext *context, uint64_t block)
{
    const AgentNote note = {
        NOTE_FREEING, { .range = { block } }, "", stream->slots[stream->ring.next.slot].stack
    };

    stream_context_flush(context);
    context->note(context->data, stream->thread, &note);
}

/* A free is read as if it were an allocation, which spares a branch that cannot be predicted. Its
 * `size` is then the start of the next event, and goes unused. */
static inline void read_change(Stream *stream, StreamContext *context, ProcessHeap *heap)
{
    const volatile AllocatedEvent *event = ring_reader_event(&stream->ring);
    const EventHeader *header = &stream->ring.next;
    SiteId site = stream->sites[header->slot];

    /* An allocation with no site yet, in one comparison. */
    if (G_UNLIKELY(site.value < (header->type == EVENT_ALLOCATED)))
        site = find_site(stream, context, header->slot);
    if (G_UNLIKELY((header->type == EVENT_FREED) & (header->slot != NO_STACK_SLOT)))
        tell_of_free(stream, context, event->address);
    context->changes[context->pending++] =
        (HeapChange){ header->type, site, event->address, event->size, heap, &stream->history };
    if (context->pending == HEAP_BATCH)
        stream_context_flush(context);
}

static void read_pool_change(Stream *stream, StreamContext *context, ProcessHeap *heap)
{
    const volatile PoolEvent *event = ring_reader_event(&stream->ring);
    const uint32_t slot = stream->ring.next.slot;
    PoolChange change = { event->action,  event->kind, stream->sites[slot], event->pool,
                          event->address, event->size, &stream->history };

    if (context->pending)
        stream_context_flush(context);
    if (!change.site.value && (change.action == POOL_ALLOCATED || change.action == POOL_RESIZED))
        change.site = find_site(stream, context, slot);
    heap_pools_apply(context->heap, heap, &change);
}

bool stream_read(Stream *stream, StreamContext *context, uint64_t until)
{
    RingReader *ring = &stream->ring;
    Process *process = stream->thread->process;
    ProcessHeap *heap = process->heap ?: heap_accounting_heap(context->heap, process);

    do {
        if (G_LIKELY(ring->next.type == EVENT_ALLOCATED || ring->next.type == EVENT_FREED ||
                     ring->next.type == EVENT_NOT_FREED)) {
            read_change(stream, context, heap);
        } else if (ring->next.type == EVENT_POOL) {
            read_pool_change(stream, context, heap);
        } else if (ring->next.type == EVENT_STACK) {
            read_stack(stream, context);
        } else {
            stream_context_flush(context);
            read_note(stream, context);
        }
        ring_reader_advance(ring);
        if (!ring_reader_peek(ring))
            return false;
    } while (ring->next.stamp < until);
    return true;
}
