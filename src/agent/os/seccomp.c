#include "agent/os/seccomp.h"

#include <linux/seccomp.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/os/system.h"
#include "arch/native.h"
#include "wire/seccomp_filter.h"

struct SeccompFilter {
    SeccompFilter *older;
    _Atomic bool removed;
    unsigned length;
    struct sock_filter code[];
};

/* Never unlinked or unmapped: another thread may be running one. */
static SeccompFilter *_Atomic newest;
/* How many filters were added that have no copy. */
static _Atomic unsigned uncopied;

SeccompFilter *seccomp_add(const struct sock_fprog *program)
{
    KEEP_ERRNO();
    const size_t size = program ? program->len * sizeof *program->filter : 0;
    SeccompFilter *filter =
        program ? system_map(NULL, sizeof *filter + size, MAP_PRIVATE | MAP_ANONYMOUS, -1) : NULL;

    if (!filter) {
        uncopied++;
        return NULL;
    }
    filter->length = program->len;
    memcpy(filter->code, program->filter, size);
    filter->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &filter->older, filter))
        continue;
    return filter;
}

bool seccomp_has_filters(void)
{
    return newest || uncopied;
}

unsigned seccomp_filter_count(void)
{
    unsigned count = uncopied;

    for (const SeccompFilter *filter = newest; filter; filter = filter->older)
        count += !filter->removed;
    return count;
}

void seccomp_remove(SeccompFilter *filter)
{
    if (filter)
        filter->removed = true;
    else
        uncopied--;
}

static bool passes(const SystemCall *call, bool may_fail)
{
    const SeccompFilter *filter = newest;

    if (LIKELY(!filter) || uncopied)
        return !uncopied;

    struct seccomp_data data = { (int)call->words[0], ARCH_AUDIT, (uintptr_t)arch_system_call };
    for (size_t i = 0; i < 6; i++)
        data.args[i] = (unsigned long)call->words[i + 1];

    for (; filter; filter = filter->older) {
        const uint32_t action = filter->removed ? SECCOMP_RET_ALLOW
                                                : seccomp_run(filter->code, filter->length, &data) &
                                                      SECCOMP_RET_ACTION_FULL;

        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG &&
            !(may_fail && action == SECCOMP_RET_ERRNO))
            return false;
    }
    return true;
}

bool seccomp_allows(const SystemCall *call)
{
    return passes(call, false);
}

bool seccomp_is_harmless(const SystemCall *call)
{
    return passes(call, true);
}
