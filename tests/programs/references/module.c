/* A Redis module that keeps ten strings. `work` loses one more if it is given two words.
 * No package has redismodule.h. A module's context begins with the function that finds the API. */
typedef int Command(void *context, void **words, int count);

static void (*retain)(void *context, void *string), (*release)(void *context, void *string);
static int (*reply)(void *context, long long number);
void *kept[10];

static int work(void *context, void **words, int count)
{
    static unsigned calls;

    retain(context, words[1]); /* takes string */
    if (calls < 10)
        retain(context, kept[calls++] = words[0]);
    if (count < 3)
        release(context, words[1]);
    return reply(context, 1);
}

int RedisModule_OnLoad(void *context)
{
    int (*find)(const char *name, void *function) = *(void **)context;
    void (*describe)(void *context, const char *name, int version, int api_version);
    int (*create)(void *context, const char *name, Command *, const char *flags, int, int, int);

    find("RedisModule_RetainString", &retain);
    find("RedisModule_FreeString", &release);
    find("RedisModule_ReplyWithLongLong", &reply);
    find("RedisModule_SetModuleAttribs", &describe);
    find("RedisModule_CreateCommand", &create);
    describe(context, "counted", 1, 1);
    return create(context, "work", work, "", 0, 0, 0);
}
