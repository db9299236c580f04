/* Dies of a bad store, and needs no plugin, so that it can be linked statically. */
#include "specimen.h"

static char *volatile nowhere = (char *)0x1234;

static FRAME void store(void)
{
    *nowhere = 1;
}

int main(void)
{
    store();
    return 0;
}
