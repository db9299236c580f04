/* Regions, a pool, and checks, each with known amounts. */
#include <pthread.h>

#include "common.h"

BURNING_FUNCTION(burn_outside)
BURNING_FUNCTION(burn_in_outer)
BURNING_FUNCTION(burn_in_inner)
ALLOCATING_FUNCTION(allocate)

static FRAME void use_regions(void)
{
    for (int depth = 0; depth < 3; depth++) {
        allocate(depth + 1); /* one stack, under three roots */
        if (depth < 2)
            plugprof_region_begin(depth ? "inner" : "outer");
    }
    burn_in_inner(30);
    plugprof_region_end();
    burn_in_outer(30);
    plugprof_region_end();
    burn_outside(30);

    for (int depth = 0; depth < 1000; depth++)
        plugprof_region_begin("deep");
    for (int depth = 0; depth < 1000; depth++)
        plugprof_region_end();
    allocate(10);
}

static FRAME char *make_arena(void)
{
    return malloc(4096);
}

static FRAME void carve(char *arena, int count)
{
    for (int i = 0; i < count; i++)
        plugprof_pool_allocated(arena, arena + i * 64, 48);
}

static void use_pool(void)
{
    char *arena = make_arena();

    carve(arena, 20);
    plugprof_pool_reset(arena);
    carve(arena, 5);
    plugprof_pool_freed(arena, arena);
}

static FRAME void *keep_block(size_t size)
{
    void *block = malloc(size);

    ESCAPE(block);
    return block;
}

static void *_Atomic handed_over;

static void *free_and_leak(void *unused)
{
    while (!handed_over)
        usleep(100);
    free(handed_over);
    keep_block(999);
    return unused;
}

static void use_checks(void)
{
    PlugprofLeftovers left;
    pthread_t helper;
    void *kept = NULL;

    REQUIRE(pthread_create(&helper, NULL, free_and_leak, NULL) == 0);
    MUST(plugprof_check_begin("tidy", &error));
    allocate(3);
    handed_over = keep_block(50);
    pthread_join(helper, NULL);
    SHOW("tidy", plugprof_check_end(&left, &error));

    /* The second round's block has the size, the stack and the address of the first's. */
    for (volatile int round = 0; round < 2; round++) {
        MUST(plugprof_check_begin("untidy", &error));
        free(kept);
        kept = keep_block(123);
        SHOW("untidy", plugprof_check_end(&left, &error));
        REQUIRE(left.blocks == 1 && left.bytes == 123);
    }
}

EXPORT void plugin_main(void)
{
    if (getenv("CHECKS")) {
        use_checks();
        return;
    }
    MUST(plugprof_start("notes.plugprof", NULL, PLUGPROF_NEED_HEAP, &error));
    use_regions();
    use_pool();
    MUST(plugprof_stop(&error));
}
