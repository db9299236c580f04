// A library with no operator new of its own: it uses that of the plugin that brought it in.
#include <cstdio>

extern "C" void library_main()
{
    int *volatile number = new int;

    delete number;
    std::puts("the library has allocated");
}

extern "C" void plugin_main()
{
    library_main();
}

__attribute__((destructor)) static void say_goodbye()
{
    std::puts("the library unloads");
}
