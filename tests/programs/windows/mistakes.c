/* Each exported function makes one mistake. With TIDY=1 in the environment it is the clean twin: it
 * does the same, and takes it back in DllMain at the latest. */
#define WIN32_LEAN_AND_MEAN
#include <winsock2.h>

#include <process.h>
#include <windows.h>

#include "specimen.h"

#define MISTAKE(name, type, make, take_back)   \
    static type name##_kept;                   \
    static void name##_undo(void)              \
    {                                          \
        type kept = name##_kept;               \
        take_back;                             \
    }                                          \
    EXPORT void name(void)                     \
    {                                          \
        type kept;                             \
        make;                                  \
        name##_kept = kept;                    \
        undoers[undoer_count++] = name##_undo; \
    }

static void (*undoers[32])(void);
static unsigned undoer_count;
static CRITICAL_SECTION section;
static HMODULE own_module;
static HANDLE signal_event;

static void WINAPI on_fiber_end(void *value)
{
    ESCAPE(value);
}

static LONG WINAPI on_exception(EXCEPTION_POINTERS *exception)
{
    ESCAPE(exception);
    return EXCEPTION_CONTINUE_SEARCH;
}

static void *map_view(void)
{
    HANDLE mapping = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, 4096, NULL);
    void *view = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0);

    CloseHandle(mapping);
    return view;
}

static SOCKET open_socket(void)
{
    WSADATA data;

    REQUIRE(WSAStartup(MAKEWORD(2, 2), &data) == 0);
    return socket(AF_INET, SOCK_DGRAM, 0);
}

static HANDLE move_handle(HANDLE handle)
{
    REQUIRE(DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &handle, 0, FALSE,
                            DUPLICATE_SAME_ACCESS | DUPLICATE_CLOSE_SOURCE));
    return handle;
}

/* clang-format off */
MISTAKE(leave_event, HANDLE, kept = CreateEventA(NULL, FALSE, FALSE, "plugprof"), CloseHandle(kept))
MISTAKE(leave_semaphore, HANDLE, kept = CreateSemaphoreA(NULL, 0, 1, NULL), CloseHandle(kept))
MISTAKE(leave_moved_handle, HANDLE, kept = move_handle(CreateMutexA(NULL, FALSE, NULL)),
        CloseHandle(kept))
MISTAKE(leave_stream, FILE *, kept = fopen("NUL", "r"), fclose(kept))
MISTAKE(leave_socket, SOCKET, kept = open_socket(), closesocket(kept); WSACleanup())
MISTAKE(leave_key, HKEY, RegOpenKeyA(HKEY_LOCAL_MACHINE, "Software", &kept), RegCloseKey(kept))
MISTAKE(leave_tls_slot, DWORD, kept = TlsAlloc(), TlsFree(kept))
MISTAKE(leave_fls_slot, DWORD, kept = FlsAlloc(on_fiber_end), FlsFree(kept))
MISTAKE(leave_section, CRITICAL_SECTION *, InitializeCriticalSectionAndSpinCount(kept = &section, 9),
        DeleteCriticalSection(kept))
MISTAKE(leave_heap, HANDLE, kept = HeapCreate(0, 0, 0), HeapDestroy(kept))
MISTAKE(leave_region, void *, kept = VirtualAlloc(NULL, 65536, MEM_COMMIT, PAGE_READWRITE),
        VirtualFree(kept, 0, MEM_RELEASE))
MISTAKE(leave_view, void *, kept = map_view(), UnmapViewOfFile(kept))
MISTAKE(leave_handler, void *, kept = AddVectoredExceptionHandler(0, on_exception),
        RemoveVectoredExceptionHandler(kept))
MISTAKE(leave_library, HMODULE, kept = LoadLibraryA("version.dll"), FreeLibrary(kept))
MISTAKE(leave_filter, LPTOP_LEVEL_EXCEPTION_FILTER, kept = SetUnhandledExceptionFilter(on_exception),
        SetUnhandledExceptionFilter(kept))
/* clang-format on */

static DWORD WINAPI sleep_for_ever(void *unused)
{
    ESCAPE(unused);
    SetEvent(signal_event);
    Sleep(INFINITE);
    return 0;
}

static HANDLE start_and_await(LPTHREAD_START_ROUTINE routine, void *argument)
{
    signal_event = CreateEventA(NULL, FALSE, FALSE, NULL);

    HANDLE thread = CreateThread(NULL, 0, routine, argument, 0, NULL);
    WaitForSingleObject(signal_event, INFINITE);
    CloseHandle(signal_event);
    return thread;
}

/* The thread has no frame in the DLL, so it cannot crash the host. */
EXPORT void leave_thread(void)
{
    HANDLE thread = env_long("TIDY", 0)
                        ? start_and_await(sleep_for_ever, NULL)
                        : CreateThread(NULL, 0, (LPTHREAD_START_ROUTINE)(void *)Sleep,
                                       (void *)(uintptr_t)INFINITE, 0, NULL);

    if (env_long("TIDY", 0)) {
        TerminateThread(thread, 0);
        WaitForSingleObject(thread, INFINITE);
    }
    CloseHandle(thread);
}

static unsigned WINAPI store_block(void *slot)
{
    void *block = malloc(600);

    TlsSetValue(*(DWORD *)slot, block);
    if (env_long("TIDY", 0))
        free(block);
    return 0;
}

/* Only the TEB and the stack of a thread that has ended point to it. */
EXPORT void lose_with_thread(void)
{
    DWORD slot = TlsAlloc();
    HANDLE thread = (HANDLE)_beginthreadex(NULL, 0, store_block, &slot, 0, NULL);

    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
    TlsFree(slot);
}

/* Its address goes through a system call, and stays on Wine's Unix stack. */
EXPORT void lose_buffer(void)
{
    HANDLE file = CreateFileA("NUL", GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL);
    void *buffer = calloc(1, 700);
    DWORD written;

    WriteFile(file, buffer, 700, &written, NULL);
    CloseHandle(file);
    if (env_long("TIDY", 0))
        free(buffer);
}

/* It lies at low addresses, and spans many numbers that Wine has in its variables. */
EXPORT void lose_large_block(void)
{
    ESCAPE(malloc(50000000));
}

/* No mistake. Each load brings it anew, and DllMain deletes it. */
static CRITICAL_SECTION ready_section = { (void *)-1, -1, 0, NULL, NULL, 0 };

static void delete_ready_section(void)
{
    DeleteCriticalSection(&ready_section);
}

EXPORT void enter_ready_section(void)
{
    EnterCriticalSection(&ready_section);
    LeaveCriticalSection(&ready_section);
    undoers[undoer_count++] = delete_ready_section;
}

EXPORT void pin_itself(void)
{
    HMODULE module;

    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (const char *)own_module, &module);
}

EXPORT void enter_freed_section(void)
{
    CRITICAL_SECTION *volatile freed = malloc(sizeof *freed);

    InitializeCriticalSection(freed);
    DeleteCriticalSection(freed);
    free(freed);
    EnterCriticalSection(freed);
}

/* No mistake. These make Wine open and allocate things that it keeps for itself. */
EXPORT void use_system(void)
{
    char text[MAX_PATH];
    TIME_ZONE_INFORMATION zone;
    HKEY key;
    DWORD size = sizeof text;

    RegOpenKeyExA(HKEY_USERS, "none", 0, KEY_READ, &key);
    GetTimeZoneInformation(&zone);
    GetUserNameA(text, &size);
    GetLocaleInfoA(LOCALE_USER_DEFAULT, LOCALE_SSHORTDATE, text, sizeof text);
    FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM, NULL, 2, 0, text, sizeof text, NULL);
    ESCAPE(localtime(&(time_t){ 0 }));
    ESCAPE(strerror(2));
    REQUIRE(fclose(fopen("NUL", "w")) == 0);
    closesocket(open_socket());
    ESCAPE(getprotobyname("udp"));
    WSACleanup();
}

EXPORT void crash(void)
{
    *(volatile int *)(uintptr_t)env_long("NOWHERE", 0) = 1;
}

static LONG WINAPI exit_with_success(EXCEPTION_POINTERS *exception)
{
    ESCAPE(exception);
    TerminateProcess(GetCurrentProcess(), 0);
    return EXCEPTION_CONTINUE_SEARCH;
}

EXPORT void hide_crashes(void)
{
    SetUnhandledExceptionFilter(exit_with_success);
}

EXPORT void hang(void)
{
    Sleep(INFINITE);
    ESCAPE(hang);
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved);

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    own_module = module;
    while (reason == DLL_PROCESS_DETACH && !reserved && env_long("TIDY", 0) && undoer_count)
        undoers[--undoer_count]();
    return !env_long("REFUSE", 0);
}
