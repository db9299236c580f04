/* For runtimes that call C functions as they are. */
#include "native.h"

EXPORT void plain_run(void (*callback)(void *))
{
    native_run(callback, NULL);
}
