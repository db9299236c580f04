// A plugin whose operator new also serves the C++ runtime, which the loader then never unloads it
// from.
#include <cstdio>
#include <cstdlib>
#include <new>

static int calls;

#ifndef PLAIN
void *operator new(std::size_t size)
{
    calls++;
    return static_cast<char *>(std::malloc(size + 16)) + 16;
}

void operator delete(void *block) noexcept
{
    std::free(static_cast<char *>(block) - 16);
}

void operator delete(void *block, std::size_t) noexcept
{
    operator delete(block);
}
#endif

extern "C" void plugin_main()
{
    int *volatile numbers = new int[3];

    delete[] numbers;
    std::printf("%d calls\n", calls);
}
