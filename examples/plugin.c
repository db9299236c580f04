/* A video filter with something to find: it blurs frames, and allocates a buffer for every row.
 * Built with -DLEAKY, it also forgets to free its lookup table when it is unloaded. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 1280, HEIGHT = 720, FRAMES = 20, RADIUS = 6, LEVELS = 256 };

__attribute__((used)) static uint8_t *tone_table; /* or clang turns its malloc into an array */

static void build_tone_table(void)
{
    tone_table = malloc(LEVELS);
    if (!tone_table)
        abort();
    for (int level = 0; level < LEVELS; level++)
        tone_table[level] = (uint8_t)(level * level / (LEVELS - 1));
}

#ifndef LEAKY
__attribute__((destructor)) static void free_tone_table(void)
{
    free(tone_table);
}
#endif

static uint8_t *decode_frame(uint32_t seed)
{
    uint8_t *frame = malloc((size_t)WIDTH * HEIGHT);

    if (!frame)
        abort();
    for (int pixel = 0; pixel < WIDTH * HEIGHT; pixel++) {
        seed = seed * 1664525 + 1013904223;
        frame[pixel] = (uint8_t)(seed >> 24);
    }
    return frame;
}

static void blur_row(uint8_t *row)
{
    uint8_t *original = malloc(WIDTH);

    if (!original)
        abort();
    memcpy(original, row, WIDTH);
    for (int x = RADIUS; x < WIDTH - RADIUS; x++) {
        int sum = 0;

        for (int offset = -RADIUS; offset <= RADIUS; offset++)
            sum += original[x + offset];
        row[x] = (uint8_t)(sum / (2 * RADIUS + 1));
    }
    free(original);
}

static uint64_t measure_brightness(const uint8_t *frame)
{
    uint64_t sum = 0;

    for (int pixel = 0; pixel < WIDTH * HEIGHT; pixel++)
        sum += tone_table[frame[pixel]];
    return sum / ((uint64_t)WIDTH * HEIGHT);
}

__attribute__((visibility("default"))) void plugin_run(void)
{
    uint64_t brightness = 0;

    if (!tone_table)
        build_tone_table();
    for (uint32_t number = 0; number < FRAMES; number++) {
        uint8_t *frame = decode_frame(number);

        for (size_t y = 0; y < HEIGHT; y++)
            blur_row(frame + y * WIDTH);
        brightness += measure_brightness(frame);
        free(frame);
    }
    printf("filtered %d frames, mean brightness %d\n", FRAMES, (int)(brightness / FRAMES));
}
