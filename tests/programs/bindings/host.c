/* Opens each argument, MODE:PATH, in turn. Then it prints what each one's plugin_run() returns, and
 * closes them. The letters of a mode: z for lazy binding, g for RTLD_GLOBAL, d for RTLD_DEEPBIND,
 * m for a namespace of its own, s to skip the call, and c to close the library at once. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "specimen.h"

#ifdef USES_ENGINE
/* In a program that is not position-independent, these take a copy relocation and a PLT entry. */
extern int engine_table[];
int engine_version(void);
int (*volatile engine_function)(void);
#endif

static void *open_library(const char *mode, const char *path)
{
    const int flags = (strchr(mode, 'z') ? RTLD_LAZY : RTLD_NOW) |
                      (strchr(mode, 'g') ? RTLD_GLOBAL : 0) |
                      (strchr(mode, 'd') ? RTLD_DEEPBIND : 0);

    return strchr(mode, 'm') ? dlmopen(LM_ID_NEWLM, path, flags) : dlopen(path, flags);
}

int main(int argc, char **argv)
{
    void *libraries[argc];

#ifdef USES_ENGINE
    engine_function = engine_version;
    REQUIRE(engine_table[0] == engine_function());
#endif
    for (int i = 1; i < argc; i++) {
        char *colon = strchr(argv[i], ':');

        *colon = 0;
        libraries[i] = open_library(argv[i], colon + 1);
        REQUIRE(libraries[i]);
        if (strchr(argv[i], 'c'))
            dlclose(libraries[i]);
    }
    for (int i = 1; i < argc; i++)
        if (!strpbrk(argv[i], "sc"))
            printf("%d\n", ((int (*)(void))dlsym(libraries[i], "plugin_run"))());
    for (int i = argc - 1; i > 0; i--)
        if (!strchr(argv[i], 'c'))
            dlclose(libraries[i]);
    return 0;
}
