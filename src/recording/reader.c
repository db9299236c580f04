#include "recording/reader.h"

#include <errno.h>
#include <stdio.h>
#include <zstd.h>

#include "recording/schema.h"
#include "symbols/cursor.h"

struct RecordingReader {
    FILE *file;
    uint64_t offset;
    RecordingState state;
    uint32_t counts[RECORD_TYPE_COUNT];
    GArray *depths;     /* guint16, by stack number */
    GByteArray *packed; /* as much of the next chunk as has been read, header first */
    GByteArray *chunk;
    ZSTD_DCtx *decompressor;
    Cursor records;
};

static bool read_header(FILE *file, const char *path, GError **error)
{
    FileHeader header;

    if (fread(&header, sizeof header, 1, file) != 1 ||
        memcmp(header.magic, RECORDING_MAGIC, sizeof header.magic) != 0) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "%s is not a plugprof recording%s%s. Make one with: plugprof record -- COMMAND",
                    path, ferror(file) ? ": " : "", ferror(file) ? g_strerror(errno) : "");
        return false;
    }
    if (header.version < 1 || header.version > RECORDING_VERSION) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
                    "%s has format version %u, and this plugprof reads up to version %d. Open it "
                    "with a newer plugprof",
                    path, header.version, RECORDING_VERSION);
        return false;
    }
    return true;
}

RecordingReader *recording_reader_open(const char *path, GError **error)
{
    FILE *file = fopen(path, "rbe");

    if (!file) {
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
                    "cannot open %s: %s. Name a file that `plugprof record` wrote", path,
                    g_strerror(errno));
        return NULL;
    }

    g_autoptr(RecordingReader) reader = g_new0(RecordingReader, 1);
    reader->file = file;
    reader->offset = sizeof(FileHeader);
    reader->state = RECORDING_UNFINISHED;
    reader->depths = g_array_set_size(g_array_new(false, true, sizeof(guint16)), 1);
    reader->packed = g_byte_array_new();
    reader->chunk = g_byte_array_new();
    reader->decompressor = ZSTD_createDCtx();
    return read_header(file, path, error) ? g_steal_pointer(&reader) : NULL;
}

void recording_reader_free(RecordingReader *reader)
{
    (void)fclose(reader->file);
    ZSTD_freeDCtx(reader->decompressor);
    g_array_unref(reader->depths);
    g_byte_array_unref(reader->packed);
    g_byte_array_unref(reader->chunk);
    g_free(reader);
}

static bool damaged(RecordingReader *reader)
{
    reader->state = RECORDING_DAMAGED;
    return false;
}

/* Keeps a partial read, so that a growing file or a pipe needs no seek. */
static bool fill_packed(RecordingReader *reader, guint size)
{
    const guint have = reader->packed->len;

    if (have >= size)
        return true;
    g_byte_array_set_size(reader->packed, size);
    clearerr(reader->file);
    const size_t got = fread(reader->packed->data + have, 1, size - have, reader->file);
    g_byte_array_set_size(reader->packed, have + (guint)got);
    return reader->packed->len == size;
}

static bool read_chunk(RecordingReader *reader)
{
    ChunkHeader header;

    if (!fill_packed(reader, sizeof header))
        return false;
    memcpy(&header, reader->packed->data, sizeof header);
    if (header.size > RECORDING_MAX_CHUNK ||
        header.packed_size > ZSTD_COMPRESSBOUND(RECORDING_MAX_CHUNK))
        return damaged(reader);
    if (!fill_packed(reader, sizeof header + header.packed_size))
        return false;

    const void *packed = reader->packed->data + sizeof header;
    if (schema_chunk_checksum(&header, packed) != header.checksum)
        return damaged(reader);
    g_byte_array_set_size(reader->chunk, header.size);
    if (ZSTD_decompressDCtx(reader->decompressor, reader->chunk->data, header.size, packed,
                            header.packed_size) != header.size)
        return damaged(reader);

    reader->offset += reader->packed->len;
    g_byte_array_set_size(reader->packed, 0);
    reader->records = (Cursor){ reader->chunk->data, header.size };
    return true;
}

static bool read_field(const RecordingReader *reader, Cursor *cursor, const Field *field,
                       void *value)
{
    /* A record may stop before its newest fields. */
    if (field->kind == FIELD_TEXT) {
        const char *text = cursor->left ? cursor_text(cursor) : "";

        *(const char **)value = text;
        return strnlen(text, RECORDING_MAX_TEXT + 1) <= RECORDING_MAX_TEXT;
    }

    const uint64_t number = cursor->left ? cursor_varint(cursor) : 0;
    switch (field->kind) {
    case FIELD_U64:
        *(uint64_t *)value = number;
        return true;
    case FIELD_I64:
        *(int64_t *)value = (int64_t)(number >> 1 ^ -(number & 1));
        return true;
    case FIELD_REFERENCE: {
        const uint32_t count = reader->counts[field->target];

        *(uint32_t *)value = number ? (uint32_t)(count - number + 1) : 0;
        return number <= count && (number || !field->required);
    }
    default:
        *(uint32_t *)value = (uint32_t)number;
        return number <= UINT32_MAX;
    }
}

static bool read_fields(RecordingReader *reader, Cursor *cursor, Record *record)
{
    for (const Field *field = schema_fields(record->type); field->kind != FIELD_END; field++)
        if (!read_field(reader, cursor, field, (char *)record + field->offset) || cursor->failed)
            return false;

    if (record->type == RECORD_STACK) {
        const guint16 depth = g_array_index(reader->depths, guint16, record->stack.parent) + 1;

        if (depth > RECORDING_MAX_DEPTH)
            return false;
        g_array_append_val(reader->depths, depth);
    }
    /* The run record comes first, and only once. */
    return (record->type == RECORD_RUN) == (reader->counts[RECORD_RUN] == 0) &&
           ++reader->counts[record->type] != 0;
}

bool recording_reader_next(RecordingReader *reader, Record *record)
{
    while (reader->state == RECORDING_UNFINISHED) {
        if (!reader->records.left) {
            if (!read_chunk(reader))
                return false;
            continue;
        }

        const uint64_t type = cursor_varint(&reader->records);
        const uint64_t size = cursor_varint(&reader->records);
        Cursor fields = { cursor_take(&reader->records, size), size };

        if (reader->records.failed)
            return damaged(reader);
        if (type == 0 || type >= RECORD_TYPE_COUNT)
            continue; /* from a later plugprof, and safe to pass over */
        record->type = (RecordType)type;
        if (!read_fields(reader, &fields, record))
            return damaged(reader);
        if (type == RECORD_END)
            reader->state = RECORDING_COMPLETE;
        return true;
    }
    return false;
}

RecordingState recording_reader_state(const RecordingReader *reader)
{
    return reader->state;
}

uint64_t recording_reader_offset(const RecordingReader *reader)
{
    return reader->offset;
}
