#include "recording/blind_spot.h"

#include <glib.h>

typedef struct {
    const char *kind;
    uint32_t features;
    const char *message;
    bool hides_heap; /* a plugin with no allocations may have made some, so they are unknown */
} BlindSpotInfo;

static const BlindSpotInfo rows[] = {
#define BLIND_SPOT(id, ...) [BLIND_##id] = { __VA_ARGS__ },
#include "recording/blind_spots.def"
};

BlindSpotRecord blind_spot_record(const BlindSpot *spot)
{
    const BlindSpotInfo *row = &rows[spot->id];

    return (BlindSpotRecord){ row->kind, row->message ?: spot->message, spot->count,
                              row->features | spot->features };
}

bool blind_spot_is(const BlindSpotRecord *record, BlindSpotId id)
{
    return g_str_equal(record->kind, rows[id].kind);
}

bool blind_spot_hides_heap(const BlindSpotRecord *record)
{
    for (BlindSpotId id = 0; id < G_N_ELEMENTS(rows); id++)
        if (rows[id].hides_heap && blind_spot_is(record, id))
            return true;
    return false;
}
