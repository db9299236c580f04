/* A plugin that has another DLL do its work. It exports plugin_run under the name work_run. */
int work_run(int argument);

__declspec(dllexport) int plugin_run(int argument)
{
    return work_run(argument) + 1;
}
