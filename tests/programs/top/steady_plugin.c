/* Holds 50,000 bytes, and at each step computes a little and makes ten short-lived blocks. */
#include <stdlib.h>

static void *volatile held;

__attribute__((noinline)) static void hold(void)
{
    if (!held)
        held = malloc(50000);
}

__attribute__((noinline)) static void churn(void)
{
    for (int i = 0; i < 10; i++) {
        void *volatile block = malloc(100);

        free(block);
    }
}

__attribute__((noinline)) static void spin(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

void plugin_step(void)
{
    hold();
    churn();
    spin();
}
