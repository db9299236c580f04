/* extras SCENE: prints what gperftools' lesser interfaces answer, to compare two libraries. */
#include <cstring>
#include <dlfcn.h>
#include <gperftools/heap-profiler.h>
#include <gperftools/malloc_extension.h>
#include <gperftools/malloc_hook.h>
#include <gperftools/stacktrace.h>
#include <malloc.h>

#include "specimen.h"

static const void *last_new, *last_delete;
static size_t last_size;
static void *caller;

static const char *name_of(void *address)
{
    Dl_info info;

    return dladdr(address, &info) && info.dli_sname ? info.dli_sname : "?";
}

extern "C" EXPORT FRAME void inner(int skip)
{
    void *frames[2];

    REQUIRE(GetStackTrace(frames, 2, skip) == 2);
    say("%s %s\n", name_of(frames[0]), name_of(frames[1]));
}

extern "C" EXPORT FRAME void middle(int skip)
{
    inner(skip);
    ESCAPE(skip);
}

extern "C" EXPORT FRAME void stacks()
{
    middle(0);
    middle(1);
    ESCAPE(0);
}

static void on_new(const void *block, size_t size)
{
    last_new = block;
    last_size = size;
    MallocHook::GetCallerStackTrace(&caller, 1, 0);
}

static void on_delete(const void *block)
{
    last_delete = block;
}

extern "C" EXPORT FRAME void hooks()
{
    REQUIRE(MallocHook::AddNewHook(on_new) && MallocHook::AddDeleteHook(on_delete));
    void *volatile block = malloc(123);
    const uintptr_t address = (uintptr_t)block;
    free(block);
    REQUIRE(MallocHook::RemoveNewHook(on_new) && MallocHook::RemoveDeleteHook(on_delete));

    block = malloc(456);
    say("%zu %d %d %s\n", last_size, (uintptr_t)last_new == address,
        (uintptr_t)last_delete == address, name_of(caller));
    free(block);
}

static void ownership()
{
    MallocExtension *extension = MallocExtension::instance();
    static long global[4];
    long local[4] = { 0 };

    for (size_t size : (const size_t[]){ 8, 1 << 12, 1 << 22 }) {
        void *block = malloc(size);

        say("%d ", extension->GetOwnership(block));
        free(block);
    }
    say("%d %d %d\n", extension->GetOwnership(nullptr), extension->GetOwnership(global + 2),
        extension->GetOwnership(local + 2));
    extension->SetMemoryReleaseRate(2.5);
    say("%g\n", extension->GetMemoryReleaseRate());
}

extern "C" EXPORT FRAME void peak()
{
    void *block = malloc(30 << 20);

    ESCAPE(block);
    free(block);
}

/* Debian's gperftools is older than these. */
static void recent()
{
    const auto totals = (struct mallinfo2(*)())dlsym(RTLD_DEFAULT, "tc_mallinfo2");
    const auto release =
        (void (*)(void *, size_t, size_t))dlsym(RTLD_DEFAULT, "tc_free_aligned_sized");
    const size_t before = totals().hblkhd;
    void *block = aligned_alloc(64, 1 << 26);

    say("%zu ", (totals().hblkhd - before) >> 20);
    release(block, 64, 1 << 26);
    say("%zu\n", totals().hblkhd - before);
}

int main(int argc, char **argv)
{
    const char *scene = argv[argc - 1];

    (!strcmp(scene, "stacks")      ? stacks
     : !strcmp(scene, "hooks")     ? hooks
     : !strcmp(scene, "ownership") ? ownership
     : !strcmp(scene, "peak")      ? peak
                                   : recent)();
    ESCAPE(0);
    return 0;
}
