/* The things that plugprof knows it could not see: the rows of blind_spots.def. */
#ifndef PLUGPROF_RECORDING_BLIND_SPOT_H
#define PLUGPROF_RECORDING_BLIND_SPOT_H

#include <stdbool.h>

#include "recording/record.h"

typedef enum {
    BLIND_NONE,
#define BLIND_SPOT(id, ...) BLIND_##id,
#include "recording/blind_spots.def"
} BlindSpotId;

typedef struct {
    BlindSpotId id;
    uint64_t count;      /* 0 where there is nothing to count */
    const char *message; /* only if the row has none */
    uint32_t features;   /* that it affects besides the row's */
} BlindSpot;

/* The record borrows the message. */
BlindSpotRecord blind_spot_record(const BlindSpot *spot);

/* These go by the kind, and are false for a kind that only another version knows. */
bool blind_spot_is(const BlindSpotRecord *record, BlindSpotId id);
bool blind_spot_hides_heap(const BlindSpotRecord *record);

#endif
