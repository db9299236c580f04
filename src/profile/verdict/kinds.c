#include "profile/verdict/kinds.h"

const char *finding_kind_name(FindingKind kind)
{
    static const char *const names[FINDING_KIND_COUNT] = {
        [FINDING_LOST... FINDING_POSSIBLY_HELD] = "heap",
        [FINDING_HELD] = "growth",
        [FINDING_DESCRIPTOR] = "fd",
        [FINDING_MAPPING] = "mapping",
        [FINDING_THREAD... FINDING_UNJOINED] = "thread",
        [FINDING_KEY] = "tls_key",
        [FINDING_TIMER] = "timer",
        [FINDING_SIGNAL] = "signal_handler",
        [FINDING_ON_EXIT... FINDING_PUTENV] = "callback",
        [FINDING_PINNED_UNIQUE... FINDING_PINNED_NEEDED] = "pinned",
        [FINDING_MUTEX_DESTROYED... FINDING_MUTEX_FREED] = "teardown_order",
        [FINDING_STREAM_BUFFER... FINDING_COOKIE_STREAM] = "callback",
    };

    return names[kind];
}
