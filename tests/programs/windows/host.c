/* host.exe DLL [LOADS [ARGUMENT]]: loads the DLL, calls its plugin_run(ARGUMENT) and frees it,
 * LOADS times. With 0 loads it does so once, but leaves the DLL loaded. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

typedef int (*Run)(int argument);

int main(int argc, char **argv)
{
    int loads = argc > 2 ? atoi(argv[2]) : 1;

    for (int i = 0; i == 0 || i < loads; i++) {
        HMODULE dll = LoadLibraryA(argv[1]);
        if (!dll) {
            fprintf(stderr, "cannot load %s: error %lu\n", argv[1], GetLastError());
            return 1;
        }
        Run run = (Run)(void *)GetProcAddress(dll, "plugin_run");
        if (run)
            run(argc > 3 ? atoi(argv[3]) : 0);
        if (loads > 0)
            FreeLibrary(dll);
    }
    puts("done");
    return 0;
}
