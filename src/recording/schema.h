/* The layout of the file and of each record, from which the writer and the reader both work. */
#ifndef PLUGPROF_RECORDING_SCHEMA_H
#define PLUGPROF_RECORDING_SCHEMA_H

#include <stdbool.h>
#include <stddef.h>

#include "recording/record.h"

#define RECORDING_MAGIC "PLUGPROF"

/* Both headers are little-endian, like every machine that plugprof runs on. */
typedef struct {
    char magic[8];
    uint32_t version;
} FileHeader;

typedef struct {
    uint32_t packed_size;
    uint32_t size;
    uint32_t checksum;
} ChunkHeader;

typedef enum { FIELD_END, FIELD_U32, FIELD_U64, FIELD_I64, FIELD_TEXT, FIELD_REFERENCE } FieldKind;

typedef struct {
    FieldKind kind;
    size_t offset;     /* within a Record */
    RecordType target; /* what a reference counts */
    bool required;     /* a reference that cannot be 0 */
} Field;

/* The fields of a record in file order, ending with FIELD_END. */
const Field *schema_fields(RecordType type);

uint32_t schema_chunk_checksum(const ChunkHeader *header, const void *packed);

#endif
