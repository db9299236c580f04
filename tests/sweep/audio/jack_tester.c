/* jack_tester PATTERN: says that it is ready, waits for the audio ports whose names match, sends
 * eight blocks of noise to the inputs among them, and prints a hash of every bit that the first
 * output gives meanwhile. */
#include <jack/jack.h>
#include <stdatomic.h>
#include <string.h>

#include "specimen.h"

enum { BLOCKS = 8 };

static jack_port_t *output, *input;
static atomic_int is_on, sent, received;
static uint32_t hash;

static int send_noise(jack_nframes_t frames, void *data)
{
    static uint32_t state = 1;
    float *samples = jack_port_get_buffer(output, frames);
    const int is_sending = is_on && sent < BLOCKS;

    for (jack_nframes_t i = 0; i < frames; i++)
        samples[i] =
            is_sending ? (float)(state = state * 1664525 + 1013904223) / 0x1p32f - 0.5f : 0;
    sent += is_sending;
    return data != NULL;
}

static int add_to_hash(jack_nframes_t frames, void *data)
{
    const uint32_t *samples = jack_port_get_buffer(input, frames);

    if (received == sent)
        return 0;
    for (jack_nframes_t i = 0; i < frames; i++)
        hash = hash * 31 + samples[i];
    received++;
    return data != NULL;
}

static jack_client_t *open_client(const char *name, JackProcessCallback process, jack_port_t **port,
                                  unsigned long direction)
{
    jack_client_t *client = jack_client_open(name, JackNoStartServer, NULL);

    REQUIRE(client);
    *port = jack_port_register(client, "port", JACK_DEFAULT_AUDIO_TYPE, direction, 0);
    REQUIRE(*port && jack_set_process_callback(client, process, NULL) == 0);
    REQUIRE(jack_activate(client) == 0);
    return client;
}

static const char **find_ports(jack_client_t *client, const char *pattern, unsigned long direction)
{
    const char **names;

    while (!(names = jack_get_ports(client, pattern, JACK_DEFAULT_AUDIO_TYPE, direction)))
        usleep(50000);
    return names;
}

int main(int argc, char **argv)
{
    jack_client_t *source = open_client("source", send_noise, &output, JackPortIsOutput);
    jack_client_t *sink = open_client("sink", add_to_hash, &input, JackPortIsInput);

    say("ready\n");

    const char **outputs = find_ports(sink, argv[argc - 1], JackPortIsOutput);

    /* That works once the client is active, and then it has all its ports. */
    while (jack_connect(sink, *outputs, "sink:port") != 0)
        usleep(50000);
    for (const char **name = find_ports(sink, argv[argc - 1], JackPortIsInput); *name; name++)
        REQUIRE(jack_connect(source, "source:port", *name) == 0);
    /* A client's parameters glide to their first values, for 200 blocks at most. */
    for (const jack_nframes_t start = jack_last_frame_time(sink);
         jack_last_frame_time(sink) - start < 200 * jack_get_buffer_size(sink);)
        usleep(10000);
    for (is_on = 1; received < BLOCKS;)
        usleep(10000);
    say("hash %u\n", hash);
    return jack_client_close(source) | jack_client_close(sink);
}
