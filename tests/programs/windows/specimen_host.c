/* specimen_host.exe DLL LOADS: is to a specimen what `strict_host -u` is on Linux. */
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "specimen.h"

static void *volatile kept[64];
static unsigned kept_count;

EXPORT void host_keep(void *block)
{
    kept[kept_count++] = block;
}

EXPORT void host_release(void *block)
{
    kept[--kept_count] = NULL;
    free(block);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    for (int i = 0; i < atoi(argv[2]); i++) {
        HMODULE dll = LoadLibraryA(argv[1]);

        REQUIRE(dll);
        GetProcAddress(dll, "plugin_main")();
        FreeLibrary(dll);
    }
    return 0;
}
