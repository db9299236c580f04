/* A PostgreSQL extension. With -DLEAK each call loses 200 bytes in TopMemoryContext. */
#if __has_include(<postgres.h>) /* the test names its folder; a linter has none */
#include <postgres.h>

#include <fmgr.h>
#include <utils/memutils.h>

#define KEEP __attribute__((noipa))

PG_MODULE_MAGIC;

/* The executor resets the current context after each row. */
KEEP static int per_row(int number)
{
    char *text = repalloc(palloc(100), 20000);

    return snprintf(text, 100, "%d", number);
}

KEEP static void in_child_context(void)
{
    MemoryContext parent = AllocSetContextCreate(TopMemoryContext, "a", ALLOCSET_SMALL_SIZES);
    MemoryContext child = AllocSetContextCreate(TopMemoryContext, "b", ALLOCSET_SMALL_SIZES);

    MemoryContextAlloc(child, 300);
    MemoryContextSetParent(child, parent);
    MemoryContextDelete(parent);
}

KEEP static void remember(void)
{
    void *volatile key = MemoryContextAllocZero(TopMemoryContext, 200);

#ifndef LEAK
    pfree(key);
#endif
    key = NULL;
}

PG_FUNCTION_INFO_V1(work);

Datum work(PG_FUNCTION_ARGS)
{
    in_child_context();
    remember();
    PG_RETURN_INT32(per_row(PG_GETARG_INT32(0)));
}

PG_FUNCTION_INFO_V1(fail);

/* The allocator leaves by longjmp. */
Datum fail(PG_FUNCTION_ARGS)
{
    (void)fcinfo;
    PG_RETURN_POINTER(palloc(MaxAllocSize + 1));
}
#endif
