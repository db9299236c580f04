/* An LV2 effect whose second 250 of 1,000 calls work on a denormal number, and take longer on any
 * processor. With FLUSH set, the processor takes such numbers for zero. */
#include <lv2/core/lv2.h>
#include <pmmintrin.h>

#include "specimen.h"

static volatile float level = 1;
static int flushes;

static void run(LV2_Handle instance, uint32_t frames)
{
    static int blocks;
    const int is_silent = blocks++ / 250 == 1;

    (void)instance, (void)frames;
    level = is_silent ? 1e-40f : 1;
    level *= 0.9f;
    SPIN(is_silent ? 80000 : 20000);
}

EXPORT const LV2_Descriptor *lv2_descriptor(uint32_t index)
{
    static const LV2_Descriptor descriptor = { .URI = "urn:test:denormals", .run = run };

    flushes = getenv("FLUSH") != NULL;
    _MM_SET_DENORMALS_ZERO_MODE(flushes ? _MM_DENORMALS_ZERO_ON : _MM_DENORMALS_ZERO_OFF);
    return index ? NULL : &descriptor;
}

__attribute__((destructor)) static void check_sticky_flag(void)
{
    REQUIRE(flushes == !(_MM_GET_EXCEPTION_STATE() & _MM_EXCEPT_DENORM));
}
