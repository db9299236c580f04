/* A library whose IFUNC resolver reads the environment. The loader runs that before it has
 * relocated any preloaded library. With -DHOST, the program that needs it. */
#include <stdio.h>
#include <stdlib.h>

int answer(void);

#ifdef HOST
int main(void)
{
    printf("%d\n", answer());
}
#else
static int plain(void)
{
    return 42;
}

static int (*choose(void))(void)
{
    return getenv("NO_SUCH_VARIABLE") ? NULL : plain;
}

static int chosen(void) __attribute__((ifunc("choose")));

int answer(void)
{
    return chosen();
}
#endif
