/* For flooding_host: uses 0.2 s of CPU time. */
#include <time.h>

void compute(void)
{
    for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}
