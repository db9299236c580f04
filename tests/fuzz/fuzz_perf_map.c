#include "jit_format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_format(perf_map_parse, data, size);
}
