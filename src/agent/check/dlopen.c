/* Reports each call of dlopen. The loader takes RUNPATH, $ORIGIN and the namespace from the return
 * address, so the hook jumps to the real function and never sees the result. The recorder matches
 * the name to a library. */
#include <dlfcn.h>

#include "agent/check/watch.h"
#include "arch/stubs.h"

static void *real_dlopen;

__attribute__((visibility("hidden"), used)) void *before_dlopen(const char *name, int flags);

void *before_dlopen(const char *name, int flags)
{
    if (name && *name)
        watch_send(&(Note){ NOTE_OPENING, { .handle = { .flags = (unsigned)flags } }, name },
                   THIS_FRAME());
    return REAL(dlopen);
}

ARCH_DEFINE_FORWARDER(dlopen, before_dlopen);
HOOK("dlopen", dlopen, real_dlopen);
