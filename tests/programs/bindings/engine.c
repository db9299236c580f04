/* A small library, a plugin that uses it, or both in one file.
 *
 * VERSION      defines the library, whose function and variable then tell this number
 * TABLE_SIZE   the length of that variable
 * LINKAGE      an attribute for both
 * RESULT       defines the plugin, which returns this expression */
#include <stddef.h>

#ifndef TABLE_SIZE
#define TABLE_SIZE 4
#endif
#ifndef LINKAGE
#define LINKAGE
#endif

#ifdef VERSION
LINKAGE int engine_table[TABLE_SIZE] = { VERSION };
LINKAGE __thread int engine_error = VERSION;
const char engine_licence[] = "the same in all versions";

LINKAGE int engine_version(void)
{
    return VERSION;
}

/* Only version 2 has one. */
int *engine_window(void)
{
    static int window;

    return VERSION == 2 ? &window : NULL;
}
#else
extern int engine_table[];
int engine_version(void);
#endif

#ifdef CALLS_ITSELF
int engine_report(void)
{
    return engine_version();
}
#else
int engine_report(void);
#endif

#ifdef RESULT
__attribute__((visibility("default"))) int plugin_run(void)
{
    return RESULT;
}
#endif
