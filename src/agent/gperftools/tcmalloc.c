/* libtcmalloc.so.4. The loader puts the agent in front of it, which has the malloc family and the
 * profilers; here are tcmalloc's own names for the allocator, on top of the host's. */
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/gperftools/export.h"
#include "agent/gperftools/ownership.h"

#define SIZE ARCH_MANGLED_SIZE_T

#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* The agent has these, and the linker does not see it. Only where it was preloaded into a host in C
 * can they be missing, and then there is no C++ runtime to throw with either. */
#define WEAK __attribute__((weak))
WEAK void *operator_new(size_t) __asm__("_Znw" SIZE);
WEAK void *operator_new_or_null(size_t, const void *) __asm__("_Znw" SIZE "RKSt9nothrow_t");
WEAK void *operator_new_aligned(size_t, size_t) __asm__("_Znw" SIZE "St11align_val_t");
WEAK void operator_delete(void *) __asm__("_ZdlPv");

#define new_block(size) (operator_new ?: malloc)(size)
#define new_or_null(size, tag) \
    (operator_new_or_null ? operator_new_or_null(size, tag) : malloc(size))
#define new_aligned(size, align) \
    (operator_new_aligned ? operator_new_aligned(size, align) : memalign(align, size))
#define delete_block(block) (operator_delete ?: free)(block)

static struct mallinfo2 (*wide_totals)(void); /* glibc has it from 2.33 on */

/* Later, dlsym() could wait for another thread's constructor or destructor. */
__attribute__((constructor)) static void find_wide_totals(void)
{
    wide_totals = dlsym(RTLD_DEFAULT, "mallinfo2");
    if (!wide_totals)
        (void)dlsym(RTLD_DEFAULT, "mallinfo"); /* clears the error */
}

static struct mallinfo2 heap_totals(void)
{
    if (wide_totals)
        return wide_totals();

    const struct mallinfo narrow = mallinfo();
    return (struct mallinfo2){ .arena = (unsigned)narrow.arena,
                               .hblkhd = (unsigned)narrow.hblkhd,
                               .uordblks = (unsigned)narrow.uordblks,
                               .fordblks = (unsigned)narrow.fordblks };
}

static double release_rate = 1; /* only remembered */

/* clang-format off */

/* For linking against this library. The agent's come first when the program runs. */
FORWARD(void, HeapProfilerStart, (void), (void)0)
FORWARD(void, HeapProfilerStop, (void), (void)0)
FORWARD(void, HeapProfilerDump, (void), (void)0)
FORWARD(int, IsHeapProfilerRunning, (void), false)
FORWARD(char *, GetHeapProfile, (void), calloc(1, 1))

FORWARD(void *, tc_malloc, (size_t size), malloc(size))
FORWARD(void *, tc_malloc_skip_new_handler, (size_t size), malloc(size))
FORWARD(void *, tc_calloc, (size_t count, size_t size), calloc(count, size))
FORWARD(void *, tc_realloc, (void *block, size_t size), realloc(block, size))
FORWARD(void *, tc_memalign, (size_t align, size_t size), memalign(align, size))
FORWARD(int, tc_posix_memalign, (void **block, size_t align, size_t size),
        posix_memalign(block, align, size))
FORWARD(void *, tc_valloc, (size_t size), valloc(size))
FORWARD(void *, tc_pvalloc, (size_t size), pvalloc(size))
FORWARD(void, tc_free, (void *block), free(block))
FORWARD(void, tc_cfree, (void *block), free(block))
FORWARD(void, cfree, (void *block), free(block))
FORWARD(void, tc_free_sized, (void *block, size_t size), free(block))
FORWARD(void, tc_free_aligned_sized, (void *block, size_t align, size_t size), free(block))
FORWARD(size_t, tc_malloc_size, (void *block), malloc_usable_size(block))
FORWARD(size_t, malloc_size, (void *block), malloc_usable_size(block))
FORWARD(size_t, tc_nallocx, (size_t size, int flags), size)
FORWARD(size_t, nallocx, (size_t size, int flags), size)
FORWARD(void, tc_malloc_stats, (void), malloc_stats())
FORWARD(int, tc_mallopt, (int option, int value), mallopt(option, value))
FORWARD(struct mallinfo, tc_mallinfo, (void), mallinfo())
FORWARD(struct mallinfo2, tc_mallinfo2, (void), heap_totals())
FORWARD(int, tc_set_new_mode, (int mode), 0)
FORWARD(int, tc_query_new_mode, (void), 0)

FORWARD(void *, tc_new, (size_t size), new_block(size))
FORWARD(void *, tc_newarray, (size_t size), new_block(size))
FORWARD(void *, tc_new_nothrow, (size_t size, const void *tag), new_or_null(size, tag))
FORWARD(void *, tc_newarray_nothrow, (size_t size, const void *tag), new_or_null(size, tag))
FORWARD(void *, tc_new_aligned, (size_t size, size_t align), new_aligned(size, align))
FORWARD(void *, tc_newarray_aligned, (size_t size, size_t align), new_aligned(size, align))
FORWARD(void *, tc_new_aligned_nothrow, (size_t size, size_t align), memalign(align, size))
FORWARD(void *, tc_newarray_aligned_nothrow, (size_t size, size_t align), memalign(align, size))

/* The caller removes any further arguments. */
#define DELETE(suffix)                                                   \
    FORWARD(void, tc_delete##suffix, (void *block), delete_block(block)) \
    FORWARD(void, tc_deletearray##suffix, (void *block), delete_block(block))
DELETE()
DELETE(_nothrow)
DELETE(_sized)
DELETE(_aligned)
DELETE(_aligned_nothrow)
DELETE(_sized_aligned)
/* clang-format on */

DEFINE(const char *, tc_version, (int *major, int *minor, const char **patch))
{
    if (major)
        *major = 2;
    if (minor)
        *minor = 10;
    if (patch)
        *patch = "";
    return "gperftools 2.10 (plugprof " PLUGPROF_VERSION ")";
}

/* MallocExtension, for C */

DEFINE(int, MallocExtension_GetNumericProperty, (const char *name, size_t *value))
{
    const struct mallinfo2 heap = heap_totals();

    if (strcmp(name, "generic.current_allocated_bytes") == 0)
        *value = heap.uordblks + heap.hblkhd;
    else if (strcmp(name, "generic.heap_size") == 0)
        *value = heap.arena + heap.hblkhd;
    else
        return false;
    return true;
}

DEFINE(void, MallocExtension_GetStats, (char *buffer, int size))
{
    const struct mallinfo2 heap = heap_totals();

    if (size > 0)
        (void)snprintf(buffer, (size_t)size, "MALLOC: %12zu Bytes in use by application\n",
                       heap.uordblks + heap.hblkhd);
}

DEFINE(int, MallocExtension_MallocMemoryStats, (int *blocks, size_t *total, int histogram[64]))
{
    *blocks = 0;
    *total = 0;
    memset(histogram, 0, 64 * sizeof *histogram);
    return true;
}

/* clang-format off */
FORWARD(int, MallocExtension_VerifyAllMemory, (void), true)
FORWARD(int, MallocExtension_VerifyNewMemory, (const void *block), true)
FORWARD(int, MallocExtension_VerifyArrayNewMemory, (const void *block), true)
FORWARD(int, MallocExtension_VerifyMallocMemory, (const void *block), true)
FORWARD(int, MallocExtension_SetNumericProperty, (const char *name, size_t value), false)
FORWARD(void, MallocExtension_MarkThreadIdle, (void), (void)0)
FORWARD(void, MallocExtension_MarkThreadBusy, (void), (void)0)
FORWARD(void, MallocExtension_MarkThreadTemporarilyIdle, (void), (void)0)
FORWARD(void, MallocExtension_ReleaseToSystem, (size_t size), (void)malloc_trim(0))
FORWARD(void, MallocExtension_ReleaseFreeMemory, (void), (void)malloc_trim(0))
FORWARD(size_t, MallocExtension_GetEstimatedAllocatedSize, (size_t size), size)
FORWARD(size_t, MallocExtension_GetAllocatedSize, (void *block), malloc_usable_size(block))
FORWARD(size_t, MallocExtension_GetThreadCacheSize, (void), 0)
FORWARD(int, MallocExtension_GetOwnership, (const void *block), ownership_of(block))
FORWARD(void, MallocExtension_SetMemoryReleaseRate, (double rate), (void)(release_rate = rate))
FORWARD(double, MallocExtension_GetMemoryReleaseRate, (void), release_rate)

/* MallocExtension, for C++: an object whose table has the class's virtual functions in order. */

#define METHOD(type, name, parameters, call) static type name parameters { return call; }
METHOD(size_t, nothing, (void), 0)
METHOD(bool, yes, (void), true)
METHOD(void, set_rate, (void *self, double rate), (void)(release_rate = rate))
METHOD(double, get_rate, (void), release_rate)
METHOD(int, ownership, (void *self, const void *block), ownership_of(block))
METHOD(void, release, (void), (void)malloc_trim(0))
METHOD(size_t, estimated_size, (void *self, size_t size), size)
METHOD(size_t, allocated_size, (void *self, void *block), malloc_usable_size(block))
METHOD(void, statistics, (void *self, char *buffer, int size),
       MallocExtension_GetStats(buffer, size))
METHOD(bool, property, (void *self, const char *name, size_t *value),
       MallocExtension_GetNumericProperty(name, value))
METHOD(bool, histogram, (void *self, int *blocks, size_t *total, int *counts),
       MallocExtension_MallocMemoryStats(blocks, total, counts))

static void *const methods[] = {
    nothing, nothing,               /* the destructors */
    yes, yes, yes, yes,             /* Verify...Memory */
    histogram, statistics,          /* MallocMemoryStats, GetStats */
    nothing, nothing, nothing,      /* GetHeapSample, GetHeapGrowthStacks, Ranges */
    property, nothing,              /* Get- and SetNumericProperty */
    nothing, nothing,               /* MarkThreadIdle, -Busy */
    nothing, nothing,               /* Get- and SetSystemAllocator */
    release, release,               /* ReleaseToSystem, ReleaseFreeMemory */
    set_rate, get_rate,             /* Set- and GetMemoryReleaseRate */
    estimated_size, allocated_size, /* GetEstimatedAllocatedSize, GetAllocatedSize */
    ownership, nothing,             /* GetOwnership, GetFreeListSizes */
    nothing, nothing,               /* ReadStackTraces, ReadHeapGrowthStackTraces */
    nothing, nothing,               /* GetThreadCacheSize, MarkThreadTemporarilyIdle */
};
static void *const *const extension = methods;

FORWARD(const void *, _ZN15MallocExtension8instanceEv, (void), &extension)
FORWARD(void, _ZN15MallocExtension10InitializeEv, (void), (void)0)
/* clang-format on */
