#include "recorder/sources/agent/ring_reader.h"

#include "recorder/sources/agent/shared.h"

void ring_reader_begin(RingReader *reader)
{
    const uint32_t head = atomic_load_explicit(&reader->shared->head, memory_order_acquire);

    if (head - reader->tail > RING_SIZE || head % 8) {
        /* The writer's next event will publish its true position, which we then take up. */
        reader->rejected += reader->tail != head / 8 * 8;
        reader->tail = head / 8 * 8;
    }
    reader->head = head / 8 * 8;
}

void ring_reader_end(RingReader *reader)
{
    Channel *shared = reader->shared;

    /* Sequentially consistent, like the writer's side: it sees our tail, or we see that it waits.
     */
    if (shared->tail != reader->tail) {
        shared->tail = reader->tail;
        if (shared->writer_waits && atomic_exchange(&shared->writer_waits, false))
            shared_wake(&shared->tail);
    }
}
