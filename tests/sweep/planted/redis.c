/* No package has redismodule.h. A module's context begins with the function that finds the API. */
#include "lose.h"

typedef int Command(void *context, void **words, int count);

static void *(*allocate)(size_t size);
static int (*reply)(void *context, long long number);

static int work(void *context, void **words, int count)
{
    LOSE(allocate(200));
    return reply(context, 1);
}

int RedisModule_OnLoad(void *context, void **words, int count)
{
    int (*find)(const char *name, void *function) = *(void **)context;
    void (*describe)(void *context, const char *name, int version, int api_version);
    int (*create)(void *context, const char *name, Command *, const char *flags, int, int, int);

    find("RedisModule_Alloc", &allocate);
    find("RedisModule_ReplyWithLongLong", &reply);
    find("RedisModule_SetModuleAttribs", &describe);
    find("RedisModule_CreateCommand", &create);
    describe(context, "planted", 1, 1);
    return create(context, "work", work, "", 0, 0, 0);
}
