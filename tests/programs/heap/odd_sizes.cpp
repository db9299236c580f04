// The C++ runtime asks malloc for more than either of these.
#include <new>

extern "C" void plugin_main()
{
    void *volatile empty = operator new(0);
    void *volatile aligned = operator new(100, std::align_val_t(256));

    operator delete(empty);
    operator delete(aligned, std::align_val_t(256));
}
