/* With -DPLUGIN, a plugin with one short function. Otherwise its host:
 * call_loop PLUGIN COUNT calls that function COUNT times. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef PLUGIN
long step(long state)
{
    return state * 6364136223846793005 + 1442695040888963407;
}
#else
int main(int argc, char **argv)
{
    long (*step)(long) = argc == 3 ? dlsym(dlopen(argv[1], RTLD_NOW), "step") : NULL;
    long state = 0;

    if (!step)
        return 2;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        state = step(state);
    return state == 1;
}
#endif
