/* The host of `plugprof cycle` for a DLL: see ../cycle_host.c, whose arguments and progress file it
 * has. It is a Windows program that the native compiler builds, with no headers and no libraries.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WINDOWS __attribute__((ms_abi))
#define IMPORT(result, name, ...) \
    extern result(WINDOWS *const name)(__VA_ARGS__) __attribute__((visibility("hidden")))

typedef uint16_t Wide;
/* It gets zeros, in case it does take arguments. */
typedef void WINDOWS Function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* Each is listed in headers.S. */
IMPORT(void *, CreateFileW, const Wide *, uint32_t, uint32_t, void *, uint32_t, uint32_t, void *);
IMPORT(void *, CreateFileMappingW, void *, void *, uint32_t, uint32_t, uint32_t, const Wide *);
IMPORT(void *, MapViewOfFile, void *, uint32_t, uint32_t, uint32_t, size_t);
IMPORT(uint32_t, GetFullPathNameW, const Wide *, uint32_t, Wide *, Wide **);
IMPORT(void *, LoadLibraryExW, const Wide *, void *, uint32_t);
IMPORT(Function *, GetProcAddress, void *, const char *);
IMPORT(int, FreeLibrary, void *);
IMPORT(uint32_t, GetLastError, void);
IMPORT(uint32_t, SetErrorMode, uint32_t);
IMPORT(void, ExitProcess, uint32_t);
IMPORT(int, __wgetmainargs, int *, Wide ***, Wide ***, int, int *);
IMPORT(int, _wtoi, const Wide *);
IMPORT(int, _snprintf, char *, size_t, const char *, ...);

enum { PROGRESS_SIZE = 4096, FIRST_SYMBOL = 4, LONGEST_PATH = 4096 };

enum {
    GENERIC_WRITE = 1 << 30,
    FILE_SHARE_ALL = 7,
    OPEN_EXISTING = 3,
    PAGE_READWRITE = 4,
    FILE_MAP_WRITE = 2,
    LOAD_WITH_ALTERED_SEARCH_PATH = 8, /* finds the DLL's dependencies beside it */
    SEM_NO_DIALOGS = 0x8003,
};

#define GENERIC_READ (UINT32_C(1) << 31)

static char *progress;

#define TELL(...) _snprintf(progress, PROGRESS_SIZE - 1, __VA_ARGS__)

static bool map_progress(const Wide *path)
{
    void *file = CreateFileW(path, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_ALL, NULL,
                             OPEN_EXISTING, 0, NULL);
    void *section = file == (void *)-1
                        ? NULL
                        : CreateFileMappingW(file, NULL, PAGE_READWRITE, 0, PROGRESS_SIZE, NULL);

    progress = section ? MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, PROGRESS_SIZE) : NULL;
    return progress;
}

static bool run_cycle(int cycle, int cycles, const Wide *path, Wide **symbols)
{
    static char name[PROGRESS_SIZE];

    TELL("in cycle %d of %d, while loading", cycle, cycles);
    void *library = LoadLibraryExW(path, NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
    if (!library) {
        TELL("!load %d %u", cycle, GetLastError());
        return false;
    }
    for (; *symbols; symbols++) {
        _snprintf(name, sizeof name - 1, "%ls", *symbols);

        Function *function = GetProcAddress(library, name);
        if (!function) {
            TELL("!call %d %s", cycle, name);
            return false;
        }
        TELL("in cycle %d of %d, while calling %s", cycle, cycles, name);
        function(0, 0, 0, 0);
    }
    TELL("in cycle %d of %d, while unloading", cycle, cycles);
    FreeLibrary(library);
    return true;
}

/* The loader adds ".dll" to a name that has no dot, unless one is put at its end. */
static void find_library(const Wide *given, Wide path[LONGEST_PATH])
{
    Wide *name = NULL;

    GetFullPathNameW(given, LONGEST_PATH - 1, path, &name);
    while (name && *name && *name != '.')
        name++;
    if (name)
        *name = '.';
}

static uint32_t run(void)
{
    static Wide path[LONGEST_PATH];
    Wide **argv, **environment;
    int argc, new_mode = 0;

    SetErrorMode(SEM_NO_DIALOGS);
    __wgetmainargs(&argc, &argv, &environment, false, &new_mode);
    if (argc < FIRST_SYMBOL || !map_progress(argv[1]))
        return 125;
    find_library(argv[3], path);

    const int cycles = _wtoi(argv[2]);
    for (int cycle = 1; cycle <= cycles; cycle++)
        if (!run_cycle(cycle, cycles, path, argv + FIRST_SYMBOL))
            return 126;
    TELL("at exit, after cycle %d of %d", cycles, cycles);
    return 0;
}

WINDOWS void start(void);

/* All of the program is this one function, so one entry of headers.S tells how to unwind it. */
WINDOWS __attribute__((flatten, section(".text.start"))) void start(void)
{
    ExitProcess(run());
}
