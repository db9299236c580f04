/* A plugin in C that uses tcmalloc's operators, in a process with no C++ runtime. */
#include <stddef.h>

void *tc_new(size_t size);
void tc_delete(void *block);

void plugin_main(void)
{
    tc_delete(tc_new(300));
}
