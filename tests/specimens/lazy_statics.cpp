// Lazily built statics, guarded by one mutex and torn down by a shutdown call
// that a global's destructor makes inside dlclose.  plugin_main builds two
// tables (3,000 B and 5,000 B); shutdown frees them in every build.  The builds
// differ in what becomes of the mutex:
//
//   -DMUTEX_LEAKED     It lives on the heap and is never deleted: one block of
//                      sizeof(pthread_mutex_t), 40 B on x86-64, lost per load.
//   -DMUTEX_DESTROYED  It is a function-local static.  Built after the global,
//                      it is destroyed before it, so shutdown locks a destroyed
//                      mutex.  Nothing leaks.  glibc answers EINVAL, which is
//                      printed; with LAZY_ABORT=1 it aborts as well.
//   -DMUTEX_FIXED      It is a member of the global and outlives shutdown.
#include <pthread.h>

#include "specimen.h"

namespace
{

class Mutex
{
  public:
    Mutex()
    {
        pthread_mutex_init(&handle_, nullptr);
    }
    ~Mutex()
    {
        pthread_mutex_destroy(&handle_);
    }
    Mutex(const Mutex &) = delete;
    Mutex &operator=(const Mutex &) = delete;

    int lock()
    {
        return pthread_mutex_lock(&handle_);
    }
    void unlock()
    {
        pthread_mutex_unlock(&handle_);
    }

  private:
    pthread_mutex_t handle_;
};

class Lock
{
  public:
    explicit Lock(Mutex &mutex) : mutex_(mutex), error_(mutex.lock())
    {
        if (!error_)
            return;
        say("lazy_statics: lock failed with error %d\n", error_);
        if (env_long("LAZY_ABORT", 0))
            abort();
    }
    ~Lock()
    {
        if (!error_)
            mutex_.unlock();
    }

  private:
    Mutex &mutex_;
    int error_;
};

// Constant-initialised and trivially destructible: only shutdown frees `data`.
struct LazyTable {
    size_t size;
    char *data = nullptr;
    LazyTable *built_before = nullptr;
};

LazyTable names{ 3000 };
LazyTable types{ 5000 };
LazyTable *last_built;

void shutdown_statics();

struct ShutdownAtUnload {
    ~ShutdownAtUnload()
    {
        shutdown_statics();
    }
#ifdef MUTEX_FIXED
    Mutex mutex;
#endif
} shutdown_at_unload;

FRAME Mutex &statics_mutex()
{
#if defined(MUTEX_LEAKED)
    static Mutex *mutex = new Mutex;
    return *mutex;
#elif defined(MUTEX_DESTROYED)
    static Mutex mutex;
    return mutex;
#elif defined(MUTEX_FIXED)
    return shutdown_at_unload.mutex;
#else
#error "define MUTEX_LEAKED, MUTEX_DESTROYED or MUTEX_FIXED"
#endif
}

FRAME char *get_table(LazyTable &table)
{
    Lock lock(statics_mutex());

    if (!table.data) {
        table.data = new char[table.size]();
        table.built_before = last_built;
        last_built = &table;
    }
    return table.data;
}

FRAME void shutdown_statics()
{
    Lock lock(statics_mutex());

    for (; last_built; last_built = last_built->built_before) {
        delete[] last_built->data;
        last_built->data = nullptr;
    }
}

} // namespace

EXPORT void plugin_main(void)
{
    ESCAPE(get_table(names));
    ESCAPE(get_table(types));
}
