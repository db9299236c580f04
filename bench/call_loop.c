/* With -DPLUGIN, a plugin with one short function. With -DCLOCKED too, that reads the cycle
 * counter twice, as any exact timing must. Otherwise the host: call_loop PLUGIN COUNT calls that
 * function COUNT times. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef PLUGIN
#ifdef CLOCKED
#include "arch/native.h"
#endif

long step(long state)
{
#ifdef CLOCKED
    volatile uint64_t took = arch_read_counter();

    took = arch_read_counter() - took;
#endif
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
