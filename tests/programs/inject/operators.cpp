/* Each call of plugin_main keeps 100 arrays of 1,000 bytes. */
#include "specimen.h"

extern "C" FRAME void keep_block()
{
    char *block = new char[1000];

    ESCAPE(block);
}

EXPORT void plugin_main()
{
    for (int i = 0; i < 100; i++)
        keep_block();
}
