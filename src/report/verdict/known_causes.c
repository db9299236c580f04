/* Findings that a particular runtime is known to cause. */
#include <string.h>

#include "report/verdict/wording.h"

static void check_for_pool(const ProfileCall *call, void *found)
{
    *(bool *)found |= strstr(call->function, "eh_alloc.cc") != NULL;
}

/* In a stripped library only its size gives it away: GCC 5 to 12's, GCC 13's, i386's and MinGW's.
 */
static bool is_exception_pool(const Profile *profile, const Finding *finding)
{
    const int64_t size = finding->count > 0 ? finding->bytes / finding->count : 0;
    bool found = strstr(finding->subject, "emergency_pool") ||
                 (g_str_has_prefix(finding->subject, "at ") &&
                  (size == 72704 || size == 73728 || size == 18944 || size == 74752));

    profile_foreach_call(profile, finding->stack, check_for_pool, &found);
    return found;
}

const KnownCause *known_cause_of(const Profile *profile, const Finding *finding)
{
    static const KnownCause exception_pool = {
        "this is the exception pool of a libstdc++ that is linked into the plugin "
        "(-static-libstdc++)",
        "call __gnu_cxx::__freeres() in the plugin's last destructor, or link libstdc++ dynamically"
    };
    static const KnownCause shared_templates = {
        "that library is usually libstdc++: it was loaded with the plugin, never unloads, and uses "
        "the plugin's instances of its templates",
        "export only the plugin's interface, with a version script; or have the host load "
        "libstdc++ first"
    };

    if (finding->kind == FINDING_LOST && is_exception_pool(profile, finding))
        return &exception_pool;
    return finding->kind == FINDING_PINNED_NEEDED && !*finding->subject ? &shared_templates : NULL;
}
