/* large_host MIB ROUNDS exit|kill PLUGIN...: with that much memory in use, each round loads and
 * runs all the plugins, and then unloads them. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

void (*callback)(void);
char *volatile ballast;

int main(int argc, char **argv)
{
    const size_t size = (size_t)atol(argv[1]) << 20;
    void *handles[argc];

    ballast = memset(malloc(size), 1, size);
    for (int round = 1; round <= atoi(argv[2]); round++) {
        for (int i = 4; i < argc; i++) {
            handles[i] = dlopen(argv[i], RTLD_NOW);
            ((void (*)(int))dlsym(handles[i], "run"))(round);
        }
        for (int i = 4; i < argc; i++)
            dlclose(handles[i]);
    }
    if (strcmp(argv[3], "kill") == 0)
        raise(SIGKILL);
    return 0;
}
