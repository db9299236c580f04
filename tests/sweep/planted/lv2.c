#include <lv2/core/lv2.h>

#include "lose.h"

static LV2_Handle instantiate(const LV2_Descriptor *descriptor, double rate, const char *bundle,
                              const LV2_Feature *const *features)
{
    return malloc(1);
}

static void run(LV2_Handle instance, uint32_t count)
{
    LOSE(malloc(200));
}

const LV2_Descriptor *lv2_descriptor(uint32_t index)
{
    static const LV2_Descriptor descriptor = { "urn:planted", instantiate, .run = run,
                                               .cleanup = free };

    return index == 0 ? &descriptor : NULL;
}
