/* The format of tools/perf/Documentation/jitdump-specification.txt in the kernel's source. */
#include "recorder/jit/formats.h"
#include "symbols/cursor.h"

enum {
    MAGIC = 0x4a695444,
    FLAG_CYCLE_COUNTER = 1,
    FILE_HEADER_BYTES = 40,
    RECORD_HEADER_BYTES = 16,
    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
};

static uint64_t parse_header(FormatParser *parser, Cursor cursor)
{
    const uint32_t magic = cursor_u32(&cursor);
    cursor_take(&cursor, 4); /* version */
    const uint32_t size = cursor_u32(&cursor);
    cursor_take(&cursor, 20); /* machine, padding, pid, time */
    const uint64_t flags = cursor_u64(&cursor);

    if (cursor.failed)
        return 0;
    parser->has_header = true;
    parser->has_our_clock = !(flags & FLAG_CYCLE_COUNTER);
    parser->is_broken = magic != MAGIC || size < FILE_HEADER_BYTES;
    return parser->is_broken ? FILE_HEADER_BYTES : size;
}

static void parse_code(const FormatParser *parser, uint32_t kind, Timestamp time, Cursor *body)
{
    CodeEntry entry = { .time = parser->has_our_clock ? time : 0 };

    cursor_take(body, 16); /* pid, tid, vma */
    if (kind == RECORD_MOVE)
        entry.moved_from = cursor_u64(body);
    entry.start = cursor_u64(body);
    entry.end = entry.start + cursor_u64(body);
    cursor_take(body, 8); /* index */
    if (kind == RECORD_LOAD)
        entry.name = cursor_text(body);
    if (!body->failed && entry.start < entry.end && (!entry.name || *entry.name))
        parser->found(&entry, parser->data);
}

static uint64_t parse_record(FormatParser *parser, Cursor cursor)
{
    const size_t available = cursor.left;
    const uint32_t kind = cursor_u32(&cursor);
    const uint32_t size = cursor_u32(&cursor);
    const Timestamp time = cursor_u64(&cursor);

    if (cursor.failed)
        return 0;
    /* Records have no marker, so nothing after a bad size can be found again. */
    if (size < RECORD_HEADER_BYTES) {
        parser->is_broken = true;
        return RECORD_HEADER_BYTES;
    }

    /* Of a long record only the start matters: the rest is machine code. */
    const size_t needed = size < FORMAT_PIECE_BYTES ? size : FORMAT_PIECE_BYTES;

    if (available < needed)
        return 0;
    cursor.left = needed - RECORD_HEADER_BYTES;
    if (kind == RECORD_LOAD || kind == RECORD_MOVE)
        parse_code(parser, kind, time, &cursor);
    return size;
}

uint64_t jitdump_parse(FormatParser *parser, const char *bytes, size_t size)
{
    uint64_t done = 0;

    while (done < size && !parser->is_broken) {
        const Cursor rest = { .next = (const uint8_t *)bytes + done, .left = size - done };
        const uint64_t step =
            parser->has_header ? parse_record(parser, rest) : parse_header(parser, rest);

        if (step == 0)
            return done;
        done += step;
    }
    return parser->is_broken ? size : done;
}
