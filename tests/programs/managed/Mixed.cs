// Main > CallNative > native_run > native_hot, and native_run > Callback > ManagedHot.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Demo
{
    internal static class Mixed
    {
        private delegate void Handler(IntPtr data);

        private static uint sink;

        [DllImport("./plain_plugin.so")]
        private static extern void plain_run(Handler callback);

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static uint ManagedHot(uint state)
        {
            for (int i = 0; i < 4000000; i++)
                state = state * 1664525u + 1013904223u;
            return state;
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static void Callback(IntPtr data)
        {
            sink = ManagedHot(sink);
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static void CallNative()
        {
            for (int lap = 0; lap < 50; lap++)
                plain_run(Callback);
        }

        private static void Main()
        {
            CallNative();
            Console.WriteLine("done");
        }
    }
}
