/* The environment is the host's memory: a string from putenv may have gone with its library, and
 * some hosts replace the array themselves. So each page is proved readable first. */
#include "agent/check/environment.h"

#include "agent/check/state.h"

enum { MAX_VARIABLES = 2048 };

typedef struct {
    const char *entry;
    uint64_t name, value; /* hashes */
} Variable;

typedef struct {
    unsigned count;
    Variable variables[MAX_VARIABLES];
} Environment;

static Environment copies[2], *last_seen;
static atomic_bool is_busy;

static bool can_read(const void *address, uintptr_t *proved_page)
{
    const uintptr_t page = page_floor((uintptr_t)address);

    if (page != *proved_page && !system_can_read(page))
        return false;
    *proved_page = page;
    return page;
}

/* The search begins where the entry would be if nothing had moved. */
static const Variable *find(const Environment *environment, unsigned start, const char *entry,
                            uint64_t name)
{
    for (unsigned i = 0; environment && i < environment->count; i++) {
        const Variable *variable = &environment->variables[(start + i) % environment->count];

        if (entry ? variable->entry == entry : variable->name == name)
            return variable;
    }
    return NULL;
}

static bool read_variable(const char *entry, Variable *variable, uintptr_t *proved_page)
{
    size_t length = 0;

    while (can_read(entry + length, proved_page)) {
        if (!entry[length]) {
            *variable = (Variable){ entry, state_hash(entry, strcspn(entry, "=")),
                                    state_describe(state_hash(entry, length), entry) };
            return true;
        }
        length++;
    }
    return false;
}

static bool read_environment(Environment *now, const char *rewritten)
{
    char **entries = environ;
    uintptr_t array_page = 0, string_page = 0;

    for (now->count = 0; entries; now->count++) {
        if (now->count == MAX_VARIABLES || !can_read(&entries[now->count], &array_page))
            return false;

        const char *entry = entries[now->count];
        if (!entry)
            break;

        const Variable *known = entry == rewritten ? NULL : find(last_seen, now->count, entry, 0);
        if (known)
            now->variables[now->count] = *known;
        else if (!read_variable(entry, &now->variables[now->count], &string_page))
            return false;
    }
    return true;
}

static void send_changes(const Environment *now, const uintptr_t *frame)
{
    for (unsigned i = 0; i < now->count; i++) {
        const Variable *variable = &now->variables[i];
        const Variable *before = find(last_seen, i, NULL, variable->name);

        state_send(STATE_VARIABLE, variable->name, before ? before->value : 0, variable->value,
                   frame);
    }
    for (unsigned i = 0; i < last_seen->count; i++) {
        const Variable *before = &last_seen->variables[i];

        if (!find(now, i, NULL, before->name))
            state_send(STATE_VARIABLE, before->name, before->value, 0, frame);
    }
}

void environment_compare(const char *rewritten, const uintptr_t *frame)
{
    KEEP_ERRNO();

    if (!state_is_watched() || !system_permits(SYS_rt_sigprocmask, -1) ||
        atomic_exchange(&is_busy, true))
        return;

    Environment *now = &copies[last_seen == copies];
    const bool is_whole = read_environment(now, rewritten);
    if (is_whole && last_seen)
        send_changes(now, frame);
    last_seen = is_whole ? now : NULL;
    is_busy = false;
}

LISTEN(void, forked, (void))
{
    if (atomic_exchange(&is_busy, false))
        last_seen = NULL;
}

#define CHANGES_ENVIRONMENT(name, parameters, arguments) \
    INTERPOSE(int, name, parameters)                     \
    {                                                    \
        environment_compare(NULL, NULL);                 \
                                                         \
        const int result = REAL(name) arguments;         \
        environment_compare(NULL, THIS_FRAME());         \
        return result;                                   \
    }

/* putenv is in callbacks.c. */
CHANGES_ENVIRONMENT(setenv, (const char *name, const char *value, int force), (name, value, force))
CHANGES_ENVIRONMENT(unsetenv, (const char *name), (name))
CHANGES_ENVIRONMENT(clearenv, (void), ())
