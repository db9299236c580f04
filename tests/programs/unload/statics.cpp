// Each exported function sets up one mistake of teardown.
#include <mutex>
#include <string>
#include <thread>

#include "asleep.h"

namespace
{

struct Registry {
    std::string name = std::string(100, 'x');
    std::mutex mutex;
};

Registry &registry()
{
    static Registry registry;
    return registry;
}

std::mutex bare;

struct Shutdown {
    std::mutex *mutex = &bare;
    Registry *owned = nullptr;

    ~Shutdown()
    {
        delete owned;
        std::lock_guard<std::mutex> lock(*mutex);
    }
} shutdown_last;

} // namespace

EXPORT void lock_in_dead_static(void)
{
    shutdown_last.mutex = &registry().mutex;
}

EXPORT void lock_in_freed_block(void)
{
    shutdown_last.owned = new Registry;
    shutdown_last.mutex = &shutdown_last.owned->mutex;
}

EXPORT void lock_bare_mutex(void)
{
    ESCAPE(&registry());
}

EXPORT void leave_std_thread(void)
{
    volatile pid_t tid = 0;

    std::thread(fall_asleep, &tid).detach();
    wait_until_asleep(&tid);
}
