/* Supplies PYTHONMALLOC to the interpreters that it cannot harm. */
#include "wire/settings.h"

#include <unistd.h>

#include "agent/core/thread.h"
#include "agent/hooks/hooks.h"

/* The value in a NAME=VALUE entry, or NULL if it has another name. */
static const char *value_in(const char *entry, const char *name)
{
    while (*name && *name == *entry)
        name++, entry++;
    return !*name && *entry == '=' ? entry + 1 : NULL;
}

/* Stands in for libc until the hooks are resolved. An allocator may be starting, so dlsym() must
 * not be called; or an IFUNC resolver may be running, before the agent is even relocated. */
static char *search_environment(const char *name)
{
    char ***volatile list = &environ; /* NULL until it is relocated */
    const char *value = NULL;

    for (char **entry = list ? *list : NULL; entry && *entry && !value; entry++)
        value = value_in(*entry, name);
    return (char *)value;
}

static __attribute__((noinline)) bool is_wanted(uintptr_t caller)
{
    return thread_ask(&(Request){ REQUEST_SETTING, { caller } });
}

INTERPOSE(char *, getenv, (const char *name))
{
    if (!real_getenv)
        return search_environment(name);

    char *found = real_getenv(name);
    const char *value = found ? NULL : value_in(SUPPLIED_SETTING, name);

    if (value && is_wanted((uintptr_t)__builtin_return_address(0)))
        return (char *)value;
    return found;
}
