/* Functions to time. What they return shows whether a probe has disturbed a register. */
#include <csetjmp>
#include <pthread.h>
#include <stdexcept>
#include <ucontext.h>

#include "calls/plugin.h"

EXPORT FRAME long add_eight(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

EXPORT FRAME double mix_floats(double a, float b, double c, double d, double e, double f, double g,
                               double h, double i)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
}

EXPORT FRAME long double halve(long double number)
{
    return number / 2 + 1;
}

EXPORT FRAME Pair make_pair(long first)
{
    return { first * 3, first * 5 };
}

EXPORT FRAME Large make_large(Large seed)
{
    for (long &word : seed.words)
        word++;
    return seed;
}

EXPORT FRAME double sum_of(int count, ...)
{
    va_list numbers;
    double sum = 0;

    va_start(numbers, count);
    while (count--)
        sum += va_arg(numbers, double);
    va_end(numbers);
    return sum;
}

EXPORT FRAME long throw_if_odd(long number)
{
    if (number % 2)
        throw std::runtime_error("odd");
    return number;
}

EXPORT FRAME long jump_if_odd(long number, jmp_buf target)
{
    if (number % 2)
        longjmp(target, 1);
    return number;
}

EXPORT FRAME long end_thread_if_odd(long number)
{
    if (number % 2)
        pthread_exit(nullptr);
    return number;
}

EXPORT FRAME long recurse(long depth)
{
    long below = depth ? recurse(depth - 1) : 0;

    ESCAPE(&below);
    return below + 1;
}

EXPORT FRAME long call_back(long (*function)(long), long argument)
{
    long result = function(argument);

    ESCAPE(&result);
    return result + 1;
}

/* A jump, when built with -foptimize-sibling-calls. */
EXPORT FRAME long pass_on(long depth)
{
    return recurse(depth * depth * 3 + depth / 7);
}
