/* Sleeps for 350 ms, and is gone at once. */
#include "specimen.h"

static FRAME void doze(void)
{
    nanosleep(&(struct timespec){ 0, 350000000 }, NULL);
}

int main(void)
{
    doze();
    _exit(0);
}
