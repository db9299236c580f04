#include "specimen.h"

EXPORT const void *helper_return_address(void)
{
    return __builtin_return_address(0);
}
