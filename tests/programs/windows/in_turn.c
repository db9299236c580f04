/* in_turn.exe keep|free ROUNDS DLL ARGUMENT...: in each round, loads each DLL and calls its
 * plugin_run(ARGUMENT). With `free` it frees each before the next, and prints where they lay. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

typedef int (*Run)(int argument);

int main(int argc, char **argv)
{
    Run runs[16] = { NULL };

    for (int round = 0; round < atoi(argv[2]); round++) {
        for (int i = 3; i + 1 < argc && i < 16; i += 2) {
            HMODULE dll = runs[i] ? NULL : LoadLibraryA(argv[i]);

            if (dll)
                runs[i] = (Run)(void *)GetProcAddress(dll, "plugin_run");
            if (!runs[i])
                return 1;
            runs[i](atoi(argv[i + 1]));
            if (strcmp(argv[1], "free") == 0) {
                printf("%p\n", (void *)dll);
                FreeLibrary(dll);
                runs[i] = NULL;
            }
        }
    }
    return 0;
}
