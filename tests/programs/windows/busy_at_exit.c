/* busy_at_exit.exe DLL: loads and unloads the DLL, and ends while other threads are allocating. */
#include <windows.h>

enum { THREADS = 8 };

static LONG volatile started;

/* The process's heap is locked before its threads are ended, so each has one of its own. */
static DWORD WINAPI allocate_for_ever(void *heap)
{
    HeapFree(heap, 0, HeapAlloc(heap, 0, 64));
    InterlockedIncrement(&started);
    for (;;)
        HeapFree(heap, 0, HeapAlloc(heap, 0, 64));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !FreeLibrary(LoadLibraryA(argv[1])))
        return 2;
    for (int i = 0; i < THREADS; i++)
        CloseHandle(CreateThread(NULL, 0, allocate_for_ever, HeapCreate(0, 0, 0), 0, NULL));
    while (started < THREADS)
        Sleep(1);
    return 0;
}
