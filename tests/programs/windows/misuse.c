/* Each argument but 0 picks some faults. With 0 it uses the heap in the ways that a pad, poison or
 * a quarantine could disturb, and exits with a line's number if one has. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define NOINLINE __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? (void)0 : ExitProcess(__LINE__))

enum { CORRECT, BAD_FREES_AND_WRITES, NULL_WRITE, FREED_POINTER, ABORT, FAULT_IN_DLLMAIN };

static char *volatile block;
static int *volatile nowhere;
static char some_static[64];
static int chosen;

static void use_sizes_and_contents(void)
{
    HANDLE heap = GetProcessHeap();

    block = HeapAlloc(heap, HEAP_ZERO_MEMORY, 21);
    REQUIRE(HeapSize(heap, 0, block) == 21);
    block = HeapReAlloc(heap, HEAP_ZERO_MEMORY, block, 5000);
    for (int i = 0; i < 5000; i++)
        REQUIRE(block[i] == 0);
    REQUIRE(HeapReAlloc(heap, HEAP_REALLOC_IN_PLACE_ONLY, block, 100) == block);
    REQUIRE(HeapSize(heap, 0, block) == 100 && HeapValidate(heap, 0, block));
    REQUIRE(HeapFree(heap, 0, block) && HeapFree(heap, 0, NULL));

    block = malloc(33);
    memset(block, 1, _msize(block));
    free(block);
    block = _aligned_malloc(100, 256);
    block = _aligned_realloc(block, 1000, 256);
    _aligned_free(block);

    HGLOBAL movable = GlobalAlloc(GMEM_MOVEABLE, 70);
    movable = GlobalReAlloc(movable, 7000, GMEM_MOVEABLE);
    REQUIRE(GlobalSize(movable) == 7000 && GlobalHandle(GlobalLock(movable)) == movable);
    GlobalUnlock(movable);
    REQUIRE(!GlobalFree(movable));
}

/* More frees than a quarantine holds, also in a heap that has room for few blocks. */
static void churn_private_heaps(void)
{
    for (int round = 0; round < 4; round++) {
        HANDLE heap = HeapCreate(round == 2 ? HEAP_NO_SERIALIZE : 0, 0, round == 1 ? 1 << 16 : 0);

        for (int i = 0; i < 10000; i++)
            REQUIRE((block = HeapAlloc(heap, 0, i % 100 ? 200 : 20000)) &&
                    HeapFree(heap, 0, block));
        block = HeapAlloc(heap, 0, 10);
        REQUIRE(HeapDestroy(heap));
    }
}

static LONG WINAPI skip_instruction(EXCEPTION_POINTERS *exception)
{
    exception->ContextRecord->Rip += 2;
    return EXCEPTION_CONTINUE_EXECUTION;
}

/* Without this, Wine would start its debugger. */
static LONG WINAPI end_quietly(EXCEPTION_POINTERS *exception)
{
    (void)exception;
    return EXCEPTION_EXECUTE_HANDLER;
}

static void survive_faults(void)
{
    LPTOP_LEVEL_EXCEPTION_FILTER before = SetUnhandledExceptionFilter(skip_instruction);

    __asm__ volatile("ud2");
    SetUnhandledExceptionFilter(before);
    REQUIRE(IsBadReadPtr((void *)16, 4));
}

NOINLINE void free_twice(void)
{
    block = malloc(40);
    free(block);
    free(block);
}

NOINLINE void free_the_middle(void)
{
    block = malloc(50);
    block += 16;
    free(block);
    free(block - 16);
}

NOINLINE void free_a_static(void)
{
    block = some_static;
    HeapFree(GetProcessHeap(), 0, block);
}

NOINLINE void free_to_another_heap(void)
{
    HANDLE heap = HeapCreate(0, 0, 0);

    block = HeapAlloc(heap, 0, 60);
    HeapFree(GetProcessHeap(), 0, block);
    HeapDestroy(heap);
}

NOINLINE void write_past_the_end(void)
{
    block = malloc(70);
    block[70] = 1;
    free(block);
}

NOINLINE void write_after_free(void)
{
    block = malloc(80);
    free(block);
    block[20] = 1;
}

NOINLINE void write_to_null(void)
{
    nowhere[2] = 1;
}

NOINLINE int follow_freed_pointer(void)
{
    block = malloc(90);
    *(char **)block = some_static;
    free(block);
    return **(char *volatile *)block;
}

NOINLINE void give_up(void)
{
    abort();
}

__declspec(dllexport) int plugin_run(int argument)
{
    chosen = argument;
    if (chosen == NULL_WRITE || chosen == FREED_POINTER)
        SetUnhandledExceptionFilter(end_quietly);
    if (chosen == CORRECT) {
        use_sizes_and_contents();
        churn_private_heaps();
        survive_faults();
    } else if (chosen == BAD_FREES_AND_WRITES) {
        free_twice();
        free_the_middle();
        free_a_static();
        free_to_another_heap();
        write_past_the_end();
        write_after_free();
    } else if (chosen == NULL_WRITE) {
        write_to_null();
    } else if (chosen == ABORT) {
        give_up();
    }
    return chosen == FREED_POINTER ? follow_freed_pointer() : 0;
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    if (reason == DLL_PROCESS_DETACH && chosen == FAULT_IN_DLLMAIN)
        write_to_null();
    return TRUE;
}
