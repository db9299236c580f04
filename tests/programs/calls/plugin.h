#ifndef CALLS_PLUGIN_H
#define CALLS_PLUGIN_H

#include <csetjmp>

#include "specimen.h"

struct Pair {
    long first, second;
};

struct Large {
    long words[9];
};

EXPORT long add_eight(long a, long b, long c, long d, long e, long f, long g, long h);
EXPORT double mix_floats(double a, float b, double c, double d, double e, double f, double g,
                         double h, double i);
EXPORT long double halve(long double number);
EXPORT Pair make_pair(long first);
EXPORT Large make_large(Large seed);
EXPORT double sum_of(int count, ...);
EXPORT long throw_if_odd(long number);
EXPORT long jump_if_odd(long number, jmp_buf target);
EXPORT long end_thread_if_odd(long number);
EXPORT long recurse(long depth);
EXPORT long call_back(long (*function)(long), long argument);
EXPORT long pass_on(long depth);

#endif
