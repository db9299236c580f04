// Caller DLL LOADS ARGUMENT: loads the DLL, calls its plugin_run(ARGUMENT) and frees it, LOADS times.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Caller
{
    delegate int Run(int argument);

    [DllImport("kernel32")]
    static extern IntPtr LoadLibraryA(string path);

    [DllImport("kernel32")]
    static extern IntPtr GetProcAddress(IntPtr dll, string name);

    [DllImport("kernel32")]
    static extern bool FreeLibrary(IntPtr dll);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void CallNative(IntPtr dll, int argument)
    {
        Marshal.GetDelegateForFunctionPointer<Run>(GetProcAddress(dll, "plugin_run"))(argument);
    }

    static void Main(string[] arguments)
    {
        for (int i = 0; i < int.Parse(arguments[1]); i++)
        {
            IntPtr dll = LoadLibraryA(arguments[0]);

            CallNative(dll, int.Parse(arguments[2]));
            FreeLibrary(dll);
            GC.Collect();
        }
        Console.WriteLine("done");
    }
}
