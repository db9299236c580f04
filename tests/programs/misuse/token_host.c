/* Closes a PKCS#11 module's sessions in an exit handler, as OpenSSL does. The handler is registered
 * before the module builds its statics, and so runs after their destructors. */
#include <dlfcn.h>
#include <stdlib.h>

static void *module;
static unsigned long slots[8];

static void clean_up(void)
{
    ((long (*)(unsigned long))dlsym(module, "C_CloseAllSessions"))(slots[0]);
}

int main(int argc, char **argv)
{
    unsigned long count = 8;

    atexit(clean_up);
    module = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    return !module || ((long (*)(void *))dlsym(module, "C_Initialize"))(NULL) ||
           ((long (*)(char, void *, void *))dlsym(module, "C_GetSlotList"))(0, slots, &count);
}
