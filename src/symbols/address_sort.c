#include "symbols/address_sort.h"

#include <stdint.h>
#include <string.h>

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

typedef struct {
    uint64_t address;
    guint index;
} Key;

static void sort_by_digit(const Key *from, Key *to, guint count, unsigned shift)
{
    guint places[DIGITS + 1] = { 0 };

    for (guint i = 0; i < count; i++)
        places[(from[i].address >> shift) % DIGITS + 1]++;
    for (unsigned digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (guint i = 0; i < count; i++)
        to[places[(from[i].address >> shift) % DIGITS]++] = from[i];
}

/* In place, one cycle of the permutation at a time. */
static void rearrange(GArray *array, Key *keys, guint count)
{
    const size_t size = g_array_get_element_size(array);
    g_autofree char *first = g_malloc(size);

    for (guint start = 0; start < count; start++) {
        if (keys[start].index == start)
            continue;
        memcpy(first, array->data + start * size, size);
        for (guint to = start, from; keys[to].index != to; to = from) {
            from = keys[to].index;
            memcpy(array->data + to * size, from == start ? first : array->data + from * size,
                   size);
            keys[to].index = to;
        }
    }
}

void address_sort(GArray *array)
{
    const size_t size = g_array_get_element_size(array);
    const guint count = array->len;
    g_autofree Key *keys = g_new(Key, count);
    g_autofree Key *spare = g_new(Key, count);
    uint64_t varying = 0;

    for (guint i = 0; i < count; i++) {
        keys[i] = (Key){ *(const uint64_t *)(array->data + i * size), i };
        varying |= keys[i].address ^ keys[0].address;
    }
    while (varying) {
        const unsigned shift = (unsigned)__builtin_ctzll(varying);
        Key *sorted = spare;

        sort_by_digit(keys, sorted, count, shift);
        spare = keys;
        keys = sorted;
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    rearrange(array, keys, count);
}
