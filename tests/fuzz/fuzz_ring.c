/* Reads a ring whose head and contents are the fuzzer's, all the way into the heap accounting. */
#include "recorder/modules/address_space.h"
#include "recorder/sources/agent/stream.h"
#include "symbols/cursor.h"

static void check_note(void *data, Thread *thread, const AgentNote *note)
{
    (void)data, (void)thread;
    g_assert_cmpuint(strlen(note->text), <=, NOTE_MAX_TEXT + 1);
}

static void read_ring(Cursor *input, StreamContext *context, Thread *thread)
{
    static Channel channel;
    Stream *stream = stream_new(&channel);

    stream_set_thread(stream, thread);
    stream->ring.tail = cursor_u32(input) / 8 * 8;
    stream->ring.latest = UINT64_MAX - 1;
    while (input->left) {
        const size_t wanted = cursor_varint(input) % EVENT_MAX_SIZE;
        const bool is_honest = cursor_varint(input) % 8;
        const size_t size = MIN(wanted, input->left);

        cursor_copy(input, size, &channel.ring[stream->ring.tail % RING_SIZE]);
        channel.head = is_honest ? stream->ring.tail + (uint32_t)size / 8 * 8 : cursor_u32(input);
        ring_reader_begin(&stream->ring);
        if (ring_reader_peek(&stream->ring))
            g_assert_false(stream_read(stream, context, UINT64_MAX));
        stream_context_flush(context);
        g_assert_cmpuint(stream->ring.tail, ==, stream->ring.head);
        ring_reader_end(&stream->ring);
    }
    stream_free(stream);
    memset(&channel, 0, sizeof channel);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor input = { data, size };
    Stacks *stacks = stacks_new(NULL);
    const HeapAccountingOptions options = { .heap_sample = cursor_varint(&input) % 2 * 4096 };
    StreamContext context = { stacks, catalog_new(stacks),
                              heap_accounting_new(stacks, NULL, &options), .note = check_note };
    const SpaceContext spaces = { stacks };
    Process *process = process_new(0, 0, 0);

    process->space = address_space_new(&spaces, process, NULL);
    read_ring(&input, &context, process_thread(process, 0));
    heap_accounting_stop_process(context.heap, process);

    address_space_free(process->space);
    process_drop_threads(process);
    process_unref(process);
    heap_accounting_free(context.heap);
    catalog_free(context.catalog);
    stacks_free(stacks);
    return 0;
}
