// Collects garbage, throws and takes stack traces under an internal call and under P/Invoke.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Natives
{
    delegate int Callback();

    [DllImport("mono_plugin.so")]
    static extern void add_internal_call();

    [DllImport("mono_plugin.so")]
    static extern int invoked(Callback callback, int a, int b, int c, int d, int e, int f, int g);

    [MethodImpl(MethodImplOptions.InternalCall)]
    static extern int InternalCall(int number);

    static int SeesMain()
    {
        GC.Collect(0);
        return new StackTrace().ToString().Contains("Natives.Main") ? 1 : 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CallOrCatch(int number)
    {
        try {
            return InternalCall(number);
        } catch (InvalidOperationException) {
            return 1;
        }
    }

    static void Main()
    {
        int sum = 0, weight = 0;

        add_internal_call();
        for (int i = 0; i < 100; i++) {
            sum += CallOrCatch(i);
            weight += invoked(SeesMain, 1, 1, 1, 1, 1, 1, 1);
        }
        Console.WriteLine(sum + " " + weight);
    }
}
