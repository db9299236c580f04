// A plugin with what C++ headers define. It returns how often its counter has been raised.
#include <cstdlib>
#include <map>
#include <memory>
#include <string>

#ifndef STORAGE
#define STORAGE
#endif

#ifdef COUNTS
inline int &counter()
{
    static STORAGE int count;
    return count;
}
#else
static int &counter()
{
    static int count;
    return count;
}
#endif

struct Shape {
    virtual ~Shape() = default;
#ifdef MORE_METHODS
    virtual int corners()
    {
        return 0;
    }
#endif
};

void *operator new(std::size_t size)
{
    return std::malloc(size);
}

void operator delete(void *block) noexcept
{
    std::free(block);
}

void operator delete(void *block, std::size_t) noexcept
{
    std::free(block);
}

extern "C" __attribute__((visibility("default"))) int plugin_run()
{
    static Shape shape;
    std::map<std::string, std::shared_ptr<int>> names;

    names[std::to_string(std::rand())] = std::make_shared<int>(1);
    __asm__ volatile("" : : "r"(&shape) : "memory");
    return ++counter();
}
