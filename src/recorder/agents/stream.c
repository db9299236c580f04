#include "recorder/agents/stream.h"

#include "recorder/process/address_space.h"

enum { PREFETCH_BYTES = 384 };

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
    for (size_t i = 0; stream->thread && i < G_N_ELEMENTS(stream->slots); i++)
        stream->slots[i].site = NULL;
    g_clear_pointer(&stream->thread, thread_unref);
    stream->thread = thread_ref(thread);
}

/* No frame for the agent's own, which never show. */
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
    if (kept > stream->depth || kept + added > UNWIND_MAX_DEPTH) {
        stream->ring.rejected++;
        stream->depth = 0;
        return;
    }
    stream->depth = kept + added;
    for (unsigned i = 0; i < added; i++)
        stream->frames[kept + i] = frame_at(context, stream, event->locations[i]);

    const StackId root = cut ? cut_root(context, stream) : stream->thread->root;
    const unsigned unchanged = root.value == stream->root.value ? kept : 0;
    StackId stack = unchanged ? stream->path[unchanged - 1] : root;
    stream->root = root;
    for (unsigned i = unchanged; i < stream->depth; i++) {
        if (stream->frames[i].value)
            stack = stacks_push(context->stacks, stack, stream->frames[i]);
        stream->path[i] = stack;
    }

    while (stack.value != root.value &&
           catalog_is_allocator(context->catalog, stacks_leaf(context->stacks, stack)))
        stack = stacks_parent(context->stacks, stack);
    *slot = (Slot){ stack, cut };
}

static Site *find_site(Stream *stream, const StreamContext *context, Slot *slot)
{
    if (!slot->stack.value)
        return heap_ledger_site(context->ledger, stream->thread, cut_root(context, stream), true);
    return slot->site = heap_ledger_site(context->ledger, stream->thread, slot->stack, slot->cut);
}

static void read_note(Stream *stream, const StreamContext *context)
{
    const volatile NoteEvent *event = ring_reader_event(&stream->ring);
    const uint32_t claimed = event->text_length;
    const size_t length = MIN(claimed, stream->ring.next.size - sizeof *event);
    g_autofree char *text = g_strndup((const char *)event->text, length);
    AgentNote note = { event->kind, .text = text,
                       .stack = stream->slots[stream->ring.next.slot].stack };

    for (size_t i = 0; i < NOTE_VALUES; i++)
        note.values[i] = event->values[i];
    context->note(context->data, stream->thread, &note);
}

/* In a large heap, nearly every lookup would miss the cache. */
static inline void prefetch_blocks(Stream *stream, const BlockTable *blocks)
{
    const RingReader *ring = &stream->ring;

    if (stream->prefetched - ring->tail > RING_SIZE)
        stream->prefetched = ring->tail;
    for (int i = 0; i < 2 && stream->prefetched - ring->tail < PREFETCH_BYTES; i++)
        block_table_prefetch(blocks, ring_reader_look_ahead(ring, &stream->prefetched));
}

bool stream_read(Stream *stream, const StreamContext *context, uint64_t until)
{
    RingReader *ring = &stream->ring;
    Process *process = stream->thread->process;
    const BlockTable *blocks = process->heap ? process_heap_blocks(process->heap) : NULL;

    do {
        const volatile AllocatedEvent *event = ring_reader_event(ring);

        if (blocks && block_table_is_large(blocks))
            prefetch_blocks(stream, blocks);

        if (ring->next.type == EVENT_ALLOCATED) {
            Slot *slot = &stream->slots[ring->next.slot];
            Site *site = slot->site ?: find_site(stream, context, slot);

            heap_ledger_allocated(context->ledger, site, event->address, event->size,
                                  &stream->history);
        } else if (ring->next.type == EVENT_FREED) {
            heap_ledger_freed(context->ledger, process->heap, event->address, &stream->history);
        } else if (ring->next.type == EVENT_NOT_FREED) {
            heap_ledger_not_freed(context->ledger, process->heap, event->address, &stream->history);
        } else if (ring->next.type == EVENT_STACK) {
            read_stack(stream, context);
        } else {
            read_note(stream, context);
        }
        ring_reader_advance(ring);
        if (!ring_reader_peek(ring))
            return false;
    } while (ring->next.stamp < until);
    return true;
}
