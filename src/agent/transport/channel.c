#include "agent/transport/channel.h"

void channel_recover(ChannelWriter *writer)
{
    writer->head = writer->limit = writer->shared->head;
}

static void ask_for_reading(void)
{
    agent_link.session->ring_filling = true;
    link_ring();
}

bool channel_make_room(ChannelWriter *writer, uint32_t size)
{
    KEEP_ERRNO();
    Channel *shared = writer->shared;

    while (writer->generation == wiped_on_fork.generation && link_check()) {
        const uint32_t tail = atomic_load_explicit(&shared->tail, memory_order_acquire);
        const uint32_t used = writer->head - tail;

        if (used + size <= RING_SIZE / 2 && used <= RING_SIZE) {
            writer->limit = tail + RING_SIZE / 2;
            return true;
        }
        if (used <= RING_SIZE - size) {
            const uint32_t room = RING_SIZE - used;

            ask_for_reading();
            writer->limit = writer->head + (room < RING_SIZE / 4 ? room : RING_SIZE / 4);
            return true;
        }
        channel_commit(writer); /* again, in case the host has written over it */
        shared->writer_waits = true;
        ask_for_reading();
        if (!link_wait(writer->generation, &shared->tail, tail))
            break;
    }
    shared->dropped++;
    return false;
}

void channel_note(ChannelWriter *writer, const Note *note, uint32_t slot)
{
    const uint32_t length = note->text ? (uint32_t)strnlen(note->text, NOTE_MAX_TEXT) : 0;
    NoteEvent *event =
        channel_begin(writer, EVENT_NOTE, sizeof *event + (length + 7) / 8 * 8, slot);

    if (!event)
        return;
    event->kind = note->kind;
    event->text_length = length;
    event->payload = note->payload;
    if (length)
        memcpy(event->text, note->text, length);
    channel_commit(writer);
}

bool channel_ask(ChannelWriter *writer, const Request *request, uint64_t *answer)
{
    KEEP_ERRNO();
    Channel *shared = writer->shared;

    const uint32_t number = ++writer->asked;

    /* Another number is the late answer to a request that was given up, or the host's scribble. */
    for (uint32_t answered = shared->answered;;) {
        /* Each time: in a later session, our index is that of another thread's channel. */
        if (writer->generation != wiped_on_fork.generation)
            return false;
        shared->request = request->kind;
        memcpy(shared->values, request->values, sizeof shared->values);
        atomic_store_explicit(&shared->asked, number, memory_order_release);
        channel_call_recorder(writer);
        link_ring();
        if (request->kind == REQUEST_RULE)
            spin_while_equal(&writer->spinner, &shared->answered, answered, SPIN_TURNS);
        if (answered != number && !link_wait(writer->generation, &shared->answered, answered))
            return false;
        answered = shared->answered;
        if (answered == number)
            break;
    }
    *answer = shared->answer;
    return true;
}
