/* Uses each of Windows' allocators. Every function's name says what it does, and its sizes are its
 * own. A non-zero argument is a number of threads that make 1,000 pairs of malloc and free each. */
#include <stdlib.h>
#include <windows.h>

#define NOINLINE __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? (void)0 : ExitProcess(__LINE__))

static void *volatile kept;

NOINLINE void keep_malloc(void)
{
    kept = malloc(1000);
}

NOINLINE void keep_local_alloc(void)
{
    kept = LocalAlloc(LPTR, 1100);
}

NOINLINE void free_calloc(void)
{
    kept = calloc(12, 100);
    free(kept);
}

NOINLINE void grow_by_realloc(void)
{
    kept = malloc(10);
    kept = realloc(kept, 130000);
}

NOINLINE void fail_to_grow(void)
{
    kept = HeapAlloc(GetProcessHeap(), 0, 1400);
    REQUIRE(!HeapReAlloc(GetProcessHeap(), 0, kept, (size_t)1 << 60));
    REQUIRE(HeapSize(GetProcessHeap(), 0, kept) == 1400);
}

NOINLINE void fill_private_heap(HANDLE heap)
{
    for (int i = 0; i < 100; i++)
        kept = HeapAlloc(heap, 0, 50000);
    kept = HeapAlloc(heap, 0, 3000000);
}

NOINLINE void keep_in_private_heap(HANDLE heap)
{
    kept = HeapAlloc(heap, 0, 1600);
}

NOINLINE void keep_reservation(void)
{
    char *region = VirtualAlloc(NULL, 4 << 16, MEM_RESERVE, PAGE_READWRITE);

    REQUIRE(VirtualAlloc(region, 2 << 16, MEM_COMMIT, PAGE_READWRITE));
    REQUIRE(VirtualFree(region, 1 << 16, MEM_DECOMMIT));
}

NOINLINE void keep_commit(void)
{
    kept = VirtualAlloc(NULL, 5000, MEM_COMMIT, PAGE_READWRITE);
}

NOINLINE void release_region(void)
{
    REQUIRE(VirtualFree(VirtualAlloc(NULL, 1 << 20, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE), 0,
                        MEM_RELEASE));
}

static DWORD WINAPI churn(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        void *volatile block = malloc(48);

        free(block);
    }
    return unused != NULL;
}

__declspec(dllexport) int plugin_run(int thread_count)
{
    HANDLE doomed = HeapCreate(0, 0, 0), threads[MAXIMUM_WAIT_OBJECTS];

    keep_malloc();
    keep_local_alloc();
    free_calloc();
    grow_by_realloc();
    fail_to_grow();
    fill_private_heap(doomed);
    keep_in_private_heap(HeapCreate(0, 0, 0));
    REQUIRE(HeapDestroy(doomed));
    keep_reservation();
    keep_commit();
    release_region();
    for (int i = 0; i < thread_count; i++)
        threads[i] = CreateThread(NULL, 0, churn, NULL, 0, NULL);
    WaitForMultipleObjects(thread_count, threads, TRUE, INFINITE);
    return 0;
}
