/* A plugin for large_host. Without LEAKS or DANGLES it is clean. */
#include <stdlib.h>

extern void (*callback)(void);
static void *volatile block;

static __attribute__((noinline)) void lose_always(void)
{
    block = malloc(100);
    block = NULL;
}

static __attribute__((noinline)) void lose_once(void)
{
    block = malloc(7);
    block = NULL;
}

static void on_event(void)
{
    block = NULL;
}

#ifndef LEAKS
#define LEAKS 0
#endif
#ifndef DANGLES
#define DANGLES 0
#endif

void run(int round)
{
    if (LEAKS)
        lose_always();
    if (LEAKS && round == 5)
        lose_once();
    if (DANGLES)
        callback = on_event;
}
