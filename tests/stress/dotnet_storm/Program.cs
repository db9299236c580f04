// Four threads throw through several frames, collect garbage and allocate natively, for as many
// seconds as the argument says. Each checks its own results. Prints the native allocations made.
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

internal static unsafe class Storm
{
    private static long rounds;

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Throw(int depth, int[] data)
    {
        if (depth == 0)
            throw new InvalidOperationException(data.Sum().ToString());
        return Throw(depth - 1, data) + 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void AllocateNatively()
    {
        NativeMemory.Free(NativeMemory.Alloc(7777));
    }

    private static void Round(int number)
    {
        int length = 1 + number % 5000;
        string caught = null;

        try
        {
            Throw(number % 20, Enumerable.Repeat(3, length).ToArray());
        }
        catch (InvalidOperationException error)
        {
            caught = error.Message;
        }
        if (caught != (3 * length).ToString())
            Environment.FailFast("wrong result");
        AllocateNatively();
        if (number % 100 == 0)
            GC.Collect();
        Interlocked.Increment(ref rounds);
    }

    private static void Work(int seconds)
    {
        var clock = Stopwatch.StartNew();

        for (int number = 0; clock.Elapsed.TotalSeconds < seconds; number++)
            Round(number);
    }

    private static void Main(string[] arguments)
    {
        int seconds = int.Parse(arguments[0]);
        var threads = Enumerable.Range(0, 4).Select(_ => new Thread(() => Work(seconds))).ToList();

        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        Console.WriteLine($"{rounds} {GC.CollectionCount(2)}");
    }
}
