/* Each function loses 200 bytes for each call, in one memory context or another. */
#if __has_include(<postgres.h>) /* the test names its folder; a linter has none */
#include <postgres.h>

#include <fmgr.h>
#include <utils/memutils.h>

PG_MODULE_MAGIC;

/* PostgreSQL uses a small context again, with the pointers that its last user left in it. */
static MemoryContext new_context(void)
{
    return AllocSetContextCreate(TopMemoryContext, "extension", ALLOCSET_SMALL_SIZES);
}

PG_FUNCTION_INFO_V1(in_top_context);

Datum in_top_context(PG_FUNCTION_ARGS)
{
    (void)fcinfo;
    PG_RETURN_BOOL(MemoryContextAlloc(TopMemoryContext, 200) != NULL);
}

PG_FUNCTION_INFO_V1(in_forgotten_context);

Datum in_forgotten_context(PG_FUNCTION_ARGS)
{
    (void)fcinfo;
    PG_RETURN_BOOL(MemoryContextAlloc(new_context(), 200) != NULL);
}

PG_FUNCTION_INFO_V1(in_own_cache);

Datum in_own_cache(PG_FUNCTION_ARGS)
{
    static MemoryContext context;
    static void *volatile cache;

    (void)fcinfo;
    if (!cache) {
        context = new_context();
        cache = MemoryContextAlloc(context, 64);
    }
    PG_RETURN_BOOL(MemoryContextAlloc(context, 200) != NULL);
}
#endif
