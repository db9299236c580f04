/* Lets one build of the agent load with any glibc from 2.17 on, and work from 2.28 on.
 *
 * glibc 2.34 moved these functions from libdl and libpthread into libc, under new symbol versions.
 * The agent asks for the old ones, and names those libraries as dependencies. Whatever else is
 * newer, it looks up at run time. */
#ifndef PLUGPROF_AGENT_OS_GLIBC_H
#define PLUGPROF_AGENT_OS_GLIBC_H

#include <dlfcn.h>
#include <stdbool.h>

#include "arch/native.h"

#define GLIBC_USE_VERSION(name, version) __asm__(".symver " #name ", " #name "@" version)

GLIBC_USE_VERSION(dladdr, ARCH_GLIBC_2_2("GLIBC_2.0"));
GLIBC_USE_VERSION(dladdr1, ARCH_GLIBC_2_16("GLIBC_2.3.3"));
GLIBC_USE_VERSION(dlerror, ARCH_GLIBC_2_2("GLIBC_2.0"));
GLIBC_USE_VERSION(dlinfo, ARCH_GLIBC_2_16("GLIBC_2.3.3"));
GLIBC_USE_VERSION(dlsym, ARCH_GLIBC_2_2("GLIBC_2.0"));
GLIBC_USE_VERSION(dlvsym, ARCH_GLIBC_2_2("GLIBC_2.1"));
GLIBC_USE_VERSION(pthread_attr_getstack, ARCH_GLIBC_2_2("GLIBC_2.2"));
GLIBC_USE_VERSION(pthread_getattr_np, ARCH_GLIBC_2_2("GLIBC_2.2.3"));
GLIBC_USE_VERSION(pthread_getcpuclockid, ARCH_GLIBC_2_2("GLIBC_2.2"));
GLIBC_USE_VERSION(pthread_getspecific, ARCH_GLIBC_2_2("GLIBC_2.0"));
GLIBC_USE_VERSION(pthread_setspecific, ARCH_GLIBC_2_2("GLIBC_2.0"));
GLIBC_USE_VERSION(__pthread_register_cancel, ARCH_GLIBC_2_16("GLIBC_2.3.3"));
GLIBC_USE_VERSION(__pthread_unregister_cancel, ARCH_GLIBC_2_16("GLIBC_2.3.3"));
GLIBC_USE_VERSION(__pthread_unwind_next, ARCH_GLIBC_2_16("GLIBC_2.3.3"));
/* The headers of glibc 2.38 turn strtol() into this. */
__asm__(".symver __isoc23_strtol, strtol@" ARCH_GLIBC_2_2("GLIBC_2.0"));

/* Whether the running glibc is at least this release, such as "2.28". */
bool glibc_is_at_least(const char *release);

/* Sets the next two. It calls dlsym(), which may allocate. */
void glibc_find_newer_features(void);
/* __libc_single_threaded. Before glibc 2.32 it is always false. */
extern const char *glibc_single_threaded __attribute__((visibility("hidden")));
/* _dl_find_object(). NULL before glibc 2.35. */
extern int (*glibc_find_object)(void *address, struct dl_find_object *found)
    __attribute__((visibility("hidden")));

/* explicit_bzero(), which came with 2.25. */
static inline void wipe_memory(void *memory, size_t size)
{
    __builtin_memset(memory, 0, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

#endif
