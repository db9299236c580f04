#include "exemptions/host.h"

static void *volatile kept;

EXPORT void init_types(void)
{
    host_register(NULL);
    ESCAPE(&kept);
}

EXPORT void work(void)
{
    host_register(NULL);
    ESCAPE(&kept);
}

EXPORT void init_losing_block(void)
{
    kept = malloc(300);
    kept = NULL;
}

EXPORT void init_losing_object(void)
{
    kept = host_new_object();
    kept = NULL;
}

EXPORT void init_registering_block(void)
{
    host_register(malloc(300));
    ESCAPE(&kept);
}

static void on_event(void)
{
    kept = NULL;
}

EXPORT void hook(void)
{
    host_set_hook(on_event);
}

/* 800,000 bytes, at a steady rate. */
static FRAME void fill_table(void)
{
    for (int i = 0; i < 2000; i++) {
        void **link = malloc(400);

        *link = kept;
        kept = link;
        usleep(50);
    }
}

EXPORT void init_table(void)
{
    fill_table();
    ESCAPE(&kept);
}

EXPORT void serve(void)
{
    fill_table();
    ESCAPE(&on_event);
}

EXPORT void answer(void)
{
    void *volatile block = malloc(10);

    free(block);
}
