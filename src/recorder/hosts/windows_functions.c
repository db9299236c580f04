#include "recorder/hosts/windows_functions.h"

#include <fnmatch.h>

/* Handles are watched in the functions that programs call, and not only in the system calls below
 * those. That tells a handle that a function returns from one that it keeps for itself. */
#define HANDLE(action, ...)                         \
    {                                               \
        action, RESOURCE_KERNEL_HANDLE, __VA_ARGS__ \
    }
#define RETURNS_HANDLE HANDLE(WATCH_RETURNS, 0)
#define KEY(argument) HANDLE(WATCH_STORES, argument), .closer = HANDLE_OF_KEY
#define RUNTIME TRAIT_WINDOWS_RUNTIME
#define API TRAIT_WINDOWS_API

/* clang-format off */
const WindowsFunction windows_functions[] = {
    { "", .passed_on_by = API },

    { "LdrLoadDll", { WATCH_LOADS }, .is_required = true },
    { "GetModuleHandleExW", { WATCH_FINDS_MODULE } },
    { "FreeLibrary", { WATCH_WILL_UNLOAD } },
    { "LdrUnloadDll", { WATCH_UNLOADS }, .is_required = true },
    { "@(exit|ExitProcess|RtlExitUserProcess)", { WATCH_WILL_EXIT } },
    { "NtTerminateProcess", { WATCH_ENDS_PROCESS }, .is_required = true },

    { "RtlCreateUserThread", { WATCH_STARTS_THREAD, RESOURCE_THREAD, .process = 1 },
      .passed_on_by = API | RUNTIME, .is_required = true },
    { "RtlExitUserThread", { WATCH_ENDS_OWN_THREAD }, .is_required = true },
    { "FreeLibraryAndExitThread", { WATCH_ENDS_OWN_THREAD } },
    { "NtTerminateThread", { WATCH_ENDS_THREAD } },

    { "TlsAlloc", { WATCH_RETURNS_INDEX, RESOURCE_TLS_SLOT } },
    { "TlsFree", { WATCH_RELEASES, RESOURCE_TLS_SLOT } },
    { "FlsAlloc", { WATCH_RETURNS_INDEX, RESOURCE_FLS_SLOT, .callback = 1 } },
    { "RtlFlsFree", { WATCH_RELEASES, RESOURCE_FLS_SLOT } },

    { "?(Rtl)InitializeCriticalSection?(Ex|AndSpinCount)",
      { WATCH_INITIALISES, RESOURCE_CRITICAL_SECTION }, .is_required = true },
    { "Rtl?(Try)EnterCriticalSection", { WATCH_ENTERS }, .is_required = true },
    { "RtlDeleteCriticalSection", { WATCH_DELETES }, .is_required = true },

    { "RtlAddVectored@(Exception|Continue)Handler",
      { WATCH_RETURNS, RESOURCE_VECTORED_HANDLER, .callback = 2 } },
    { "RtlRemoveVectored@(Exception|Continue)Handler", { WATCH_RELEASES, RESOURCE_VECTORED_HANDLER } },

    { "MapViewOfFile?(Ex|ExNuma|FromApp)", { WATCH_RETURNS, RESOURCE_FILE_VIEW } },
    { "NtUnmapViewOfSection?(Ex)", { WATCH_RELEASES, RESOURCE_FILE_VIEW, 1 } },

    { "NtClose", HANDLE(WATCH_RELEASES, 0), .is_required = true },
    { "NtDuplicateObject", HANDLE(WATCH_MAY_CLOSE_SOURCE, 0) },
    { "DuplicateHandle", HANDLE(WATCH_STORES_IF_TRUE, 3, .process = 3), "a copy of another handle",
      RUNTIME },
    { "@(CreateFile[AW2]|ReOpenFile|OpenFileById)", RETURNS_HANDLE, "a file", RUNTIME },
    { "@(@(Create|Open)Event?(Ex)[AW]|WSACreateEvent)", RETURNS_HANDLE, "an event" },
    { "@(Create|Open)Mutex?(Ex)[AW]", RETURNS_HANDLE, "a mutex" },
    { "@(Create|Open)Semaphore?(Ex)[AW]", RETURNS_HANDLE, "a semaphore" },
    { "@(Create|Open)WaitableTimer?(Ex)[AW]", RETURNS_HANDLE, "a waitable timer" },
    { "@(Create|Open)FileMapping@(A|W|NumaW|FromApp)", RETURNS_HANDLE, "a file mapping" },
    { "@(Create|Open)JobObject[AW]", RETURNS_HANDLE, "a job" },
    { "@(Create?(Remote)Thread?(Ex)|OpenThread)", RETURNS_HANDLE, "a thread", RUNTIME },
    { "OpenProcess", RETURNS_HANDLE, "a process" },
    { "CreateProcess[AW]", HANDLE(WATCH_STORES_PAIR, 9), "a new process or its thread" },
    { "CreateProcessAsUser[AW]", HANDLE(WATCH_STORES_PAIR, 10), "a new process or its thread" },
    { "CreatePipe", HANDLE(WATCH_STORES_EACH, 0), "a pipe", RUNTIME },
    { "CreateNamedPipe[AW]", RETURNS_HANDLE, "a pipe" },
    { "CreateMailslot[AW]", RETURNS_HANDLE, "a mailslot" },
    /* Given a port, it returns that one. */
    { "NtCreateIoCompletion", HANDLE(WATCH_STORES, 0), "a completion port", API },
    { "CreateToolhelp32Snapshot", RETURNS_HANDLE, "a snapshot" },
    { "@(FindFirstChangeNotification[AW]|CreateMemoryResourceNotification)", RETURNS_HANDLE,
      "a notification" },
    { "OpenProcessToken", HANDLE(WATCH_STORES_IF_TRUE, 2), "an access token" },
    { "OpenThreadToken", HANDLE(WATCH_STORES_IF_TRUE, 3), "an access token" },
    { "DuplicateToken", HANDLE(WATCH_STORES_IF_TRUE, 2), "an access token" },
    { "DuplicateTokenEx", HANDLE(WATCH_STORES_IF_TRUE, 5), "an access token" },
    { "Nt@(Create|Open)@(File|Event|Mutant|Semaphore|Timer|Section)", HANDLE(WATCH_STORES, 0) },
    { "@(socket|accept|WSASocket[AW]|WSAAccept)", RETURNS_HANDLE, .closer = HANDLE_OF_SOCKET },

    { "Reg@(Create|Open)Key[AW]", KEY(2) },
    { "RegOpenKeyEx[AW]", KEY(4) },
    { "RegCreateKeyEx[AW]", KEY(7) },
    { "RegOpenCurrentUser", KEY(1) },
    { "Nt@(Create|Open)Key?(Ex)", KEY(0) },
};
/* clang-format on */

const unsigned windows_function_count = G_N_ELEMENTS(windows_functions);

unsigned windows_function_row(const char *name)
{
    for (unsigned row = 1; row < windows_function_count; row++)
        if (!fnmatch(windows_functions[row].names, name, FNM_EXTMATCH))
            return row;
    return 0;
}

bool windows_functions_may_be_in(const char *file)
{
    return !fnmatch("@(ntdll|kernel32|kernelbase|advapi32|ws2_32|msvcr*|ucrtbase).dll", file,
                    FNM_EXTMATCH | FNM_CASEFOLD);
}
