/* Built with sibling calls, so its one function is a jump to another DLL and leaves no frame. */
#include <stdlib.h>

__declspec(dllexport) void *plugin_run(int size)
{
    return malloc(size);
}
