/* plugin_run(N): N pairs of calls that end on Wine's Unix side. */
#include <windows.h>

__declspec(dllexport) int plugin_run(int count)
{
    while (count--)
        VirtualFree(VirtualAlloc(NULL, 4096, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE), 0,
                    MEM_RELEASE);
    return 0;
}
