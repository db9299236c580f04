/* The agent's writer against the recorder's reader, over one channel in ordinary memory. */
#include <glib.h>

#include "agent/transport/channel.c" /* NOLINT(bugprone-suspicious-include): it is in no library */
#include "recorder/sources/agent/ring_reader.h"

/* Stand-ins for the link: a recorder that is alive, and never worth waiting for. */
Link agent_link;
WipedOnFork wiped_on_fork;
const char *glibc_single_threaded = "";

void link_ring(void)
{
    agent_link.session->doorbell = true;
}

bool link_check(void)
{
    return true;
}

bool link_wait(uint32_t generation, _Atomic uint32_t *word, uint32_t value)
{
    (void)generation;
    return *word != value;
}

typedef struct {
    Session session;
    Channel channel;
    ChannelWriter writer;
    RingReader reader;
    uint64_t written, read;
} Ring;

static Ring *ring_new(uint32_t position)
{
    static Ring ring;

    memset(&ring, 0, sizeof ring);
    agent_link.session = &ring.session;
    ring.channel.head = ring.channel.tail = position;
    ring.writer = (ChannelWriter){ .shared = &ring.channel, .head = position, .limit = position };
    ring.reader = (RingReader){ .shared = &ring.channel, .tail = position, .latest = UINT64_MAX };
    return &ring;
}

/* Each event is a stack whose locations follow from its number. */
static bool write_event(Ring *ring, uint32_t depth)
{
    StackEvent *event =
        channel_begin(&ring->writer, EVENT_STACK, sizeof *event + depth * sizeof(WireU64), 0);

    if (!event)
        return false;
    event->kept = (uint32_t)ring->written;
    for (uint32_t i = 0; i < depth; i++)
        event->locations[i] = ring->written * 1000 + i;
    channel_commit(&ring->writer);
    ring->written++;
    return true;
}

static void read_events(Ring *ring, int most)
{
    ring_reader_begin(&ring->reader);
    for (; most && ring_reader_peek(&ring->reader); most--) {
        const volatile StackEvent *event = ring_reader_event(&ring->reader);
        const uint32_t depth = (ring->reader.next.size - sizeof *event) / sizeof(WireU64);

        g_assert_cmpuint(event->kept, ==, ring->read);
        for (uint32_t i = 0; i < depth; i++)
            g_assert_cmpuint(event->locations[i], ==, ring->read * 1000 + i);
        ring_reader_advance(&ring->reader);
        ring->read++;
    }
    ring_reader_end(&ring->reader);
}

static void test_events_arrive_whole_and_in_order_or_are_counted(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Ring *ring = ring_new(UINT32_MAX - 5 * RING_SIZE - 7); /* the positions wrap too */
    uint32_t refused = 0;

    for (int round = 0; round < 300; round++) {
        for (int count = g_rand_int_range(random, 0, 300); count; count--)
            refused += !write_event(ring, g_rand_int_range(random, 0, UNWIND_MAX_DEPTH + 1));
        read_events(ring, g_rand_int_range(random, 0, 300));
    }
    read_events(ring, -1);

    g_assert_cmpuint(ring->read, ==, ring->written);
    g_assert_cmpuint(ring->written, >, 10000);
    g_assert_cmpuint(refused, >, 0);
    g_assert_cmpuint(ring->channel.dropped, ==, refused);
    g_assert_cmpuint(ring->reader.rejected, ==, 0);
}

static void test_writer_rings_at_half_full_and_not_before(void)
{
    Ring *ring = ring_new(0);

    while (ring->writer.head + sizeof(StackEvent) <= RING_SIZE / 2)
        write_event(ring, 0);
    g_assert_false(ring->session.doorbell);
    write_event(ring, 0);
    g_assert_true(ring->session.doorbell);
}

static void test_scribbles_keep_both_sides_within_the_ring(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    Ring *ring = ring_new(0);
    RingReader *reader = &ring->reader;
    uint8_t *bytes = (uint8_t *)&ring->channel;

    for (int round = 0; round < 3000; round++) {
        const size_t newest = offsetof(Channel, ring) + ring->writer.head % RING_SIZE;

        write_event(ring, g_rand_int_range(random, 0, 8));
        bytes[newest + g_rand_int_range(random, 0, 16)] = (uint8_t)g_rand_int(random);
        bytes[g_rand_int_range(random, 0, offsetof(Channel, ring))] = (uint8_t)g_rand_int(random);

        ring_reader_begin(reader);
        for (; ring_reader_peek(reader); ring_reader_advance(reader)) {
            g_assert_cmpuint(reader->tail % RING_SIZE + reader->next.size, <=,
                             sizeof ring->channel.ring);
            g_assert_cmpuint(reader->next.slot, <=, NO_STACK_SLOT);
        }
        ring_reader_end(reader);
    }
    g_assert_cmpuint(reader->rejected, >, 0);

    /* Once it stops, one event brings them together again. */
    write_event(ring, 0);
    ring_reader_begin(reader);
    reader->tail = reader->head;
    ring_reader_end(reader);
    ring->read = ring->written;
    g_assert_true(write_event(ring, 3));
    read_events(ring, -1);
    g_assert_cmpuint(ring->read, ==, ring->written);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ring/order", test_events_arrive_whole_and_in_order_or_are_counted);
    g_test_add_func("/ring/doorbell", test_writer_rings_at_half_full_and_not_before);
    g_test_add_func("/ring/scribbles", test_scribbles_keep_both_sides_within_the_ring);
    return g_test_run();
}
