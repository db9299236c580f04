// Prints the address of one call, and then the functions and lines that lead to it, innermost
// first.
#include <cstdio>

extern "C" char __executable_start; // NOLINT(*-reserved-identifier,cert-dcl*)

static __attribute__((noinline)) void print_address()
{
    std::printf("%tx\n",
                static_cast<char *>(__builtin_return_address(0)) - 1 - &__executable_start);
}

#define INLINE inline __attribute__((always_inline))
#define CALL(call, name) ((call), std::printf("%s inlined.cpp:%d\n", name, __LINE__))

namespace codec
{
namespace
{
struct Hidden {
    static INLINE void innermost()
    {
        CALL(print_address(), "codec::(anonymous namespace)::Hidden::innermost");
    }
};
} // namespace

template <typename Sample> struct Filter {
    static INLINE void middle()
    {
        CALL(Hidden::innermost(), "codec::Filter<short>::middle");
    }
};

__attribute__((noinline)) void outermost()
{
    CALL(Filter<short>::middle(), "codec::outermost");
}
} // namespace codec

int main()
{
    codec::outermost();
}
