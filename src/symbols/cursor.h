/* Bounds-checked reading of untrusted bytes. A read past the end yields zeros and sets `failed`, so
 * a parser checks once, after a group of reads. */
#ifndef PLUGPROF_SYMBOLS_CURSOR_H
#define PLUGPROF_SYMBOLS_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *next;
    size_t left;
    bool failed;
} Cursor;

/* The next `size` bytes, or NULL. */
static inline const void *cursor_take(Cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->next;

    if (size > cursor->left) {
        cursor->left = 0;
        cursor->failed = true;
        return NULL;
    }
    cursor->next = size ? start + size : start;
    cursor->left -= size;
    return start;
}

static inline void cursor_copy(Cursor *cursor, size_t size, void *out)
{
    const void *bytes = cursor_take(cursor, size);

    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

static inline uint16_t cursor_u16(Cursor *cursor)
{
    uint16_t value;

    cursor_copy(cursor, sizeof value, &value);
    return value;
}

static inline uint32_t cursor_u32(Cursor *cursor)
{
    uint32_t value;

    cursor_copy(cursor, sizeof value, &value);
    return value;
}

static inline uint64_t cursor_u64(Cursor *cursor)
{
    uint64_t value;

    cursor_copy(cursor, sizeof value, &value);
    return value;
}

static inline uint64_t cursor_varint(Cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t *byte = cursor_take(cursor, 1);

        if (!byte)
            return 0;
        value |= (uint64_t)(*byte & 0x7f) << shift;
        if (*byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

/* Text that ends with a NUL; "" if it does not end. */
static inline const char *cursor_text(Cursor *cursor)
{
    const size_t length = cursor->left ? strnlen((const char *)cursor->next, cursor->left) : 0;
    const char *text = cursor_take(cursor, length + 1);

    return text ? text : "";
}

#endif
