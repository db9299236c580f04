#include <postgres.h>

#include <fmgr.h>
#include <utils/memutils.h>

#include "lose.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(work);

Datum work(PG_FUNCTION_ARGS)
{
    LOSE(MemoryContextAlloc(TopMemoryContext, 200));
    PG_RETURN_INT32(1);
}
