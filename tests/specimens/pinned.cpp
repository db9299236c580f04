// Plugins for which dlclose returns 0 and yet unloads nothing.
//
//   -DPIN_UNIQUE        defines the STB_GNU_UNIQUE symbol Counter<int>::value
//   -Wl,-z,nodelete     carries DF_1_NODELETE
//   -DPIN_THREAD_LOCAL  leaves a thread_local destructor pending, for as long
//                       as the thread that called plugin_main lives
//   none of these       the control, which does unload
//
// A global holds 7,777 B from load until its destructor runs.  The call count
// tells the cases apart: it restarts at 1 only after a real unload.
#include <atomic>

#include "specimen.h"

#ifdef PIN_UNIQUE
template <typename T> struct __attribute__((visibility("default"))) Counter {
    static T value;
};
template <typename T> T Counter<T>::value;
#endif

namespace
{

struct State {
    char *buffer = new char[7777];
    std::atomic<int> calls{ 0 };

    ~State()
    {
        delete[] buffer;
        say("pinned: destructor ran\n");
    }
} state;

#ifdef PIN_THREAD_LOCAL
struct PerThread {
    ~PerThread()
    {
        ESCAPE(this);
    }
};
thread_local PerThread per_thread;
#endif

} // namespace

EXPORT void plugin_main(void)
{
#ifdef PIN_UNIQUE
    ESCAPE(&Counter<int>::value);
#endif
#ifdef PIN_THREAD_LOCAL
    ESCAPE(&per_thread);
#endif
    ESCAPE(state.buffer);
    say("pinned: call %d\n", ++state.calls);
}
