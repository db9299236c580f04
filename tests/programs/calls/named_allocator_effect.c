/* An LV2 effect that takes a block in each call, by the functions that TAKE and GIVE name. Only
 * jemalloc's have flags, and the others ignore them. */
#include <lv2/core/lv2.h>

#include "specimen.h"

void *TAKE(size_t size, int flags);
void GIVE(void *block, int flags);

static void run(LV2_Handle instance, uint32_t frames)
{
    (void)instance;
    GIVE(TAKE(frames * sizeof(float), 0), 0);
}

EXPORT const LV2_Descriptor *lv2_descriptor(uint32_t index)
{
    static LV2_Descriptor descriptor = { .run = run };

    return index ? NULL : &descriptor;
}
