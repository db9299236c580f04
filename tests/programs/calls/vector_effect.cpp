/* An LV2 effect that makes a vector in each call. */
#include <lv2/core/lv2.h>

#include <vector>

#include "specimen.h"

static void run(LV2_Handle, uint32_t frames)
{
    std::vector<float> scratch(frames);

    ESCAPE(scratch.data());
}

EXPORT const LV2_Descriptor *lv2_descriptor(uint32_t index)
{
    static LV2_Descriptor descriptor;

    descriptor.run = run;
    return index ? nullptr : &descriptor;
}
