#include "recorder/sources/agent/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel keeps time by the counter only while it finds that all CPUs agree on it. */
static bool tsc_is_sound(void)
{
    g_autofree char *source = NULL;

    return g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                               &source, NULL, NULL) &&
           strcmp(source, ARCH_COUNTER_CLOCKSOURCE "\n") == 0;
}

/* Shared memory is a file, and so falls under `ulimit -f`. */
static unsigned channels_allowed(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= channel_offset(MAX_CHANNELS))
        return MAX_CHANNELS;
    return limit.rlim_cur < SESSION_SIZE ? 0 : (limit.rlim_cur - SESSION_SIZE) / CHANNEL_SIZE;
}

static pthread_mutex_t *liveness(Shared *shared)
{
    return (pthread_mutex_t *)shared->session->recorder.mutex;
}

static void hold_liveness(Shared *shared)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(liveness(shared), &attributes);
    pthread_mutex_lock(liveness(shared));
}

Shared *shared_new(uint32_t features, uint64_t heap_sample, GError **error)
{
    const unsigned capacity = channels_allowed();
    const int fd = memfd_create("plugprof", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    Session *session = MAP_FAILED;

    /* Sealed, so that no host can shrink it under us. */
    if (fd >= 0 && ftruncate(fd, (off_t)channel_offset(capacity)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        session = mmap(NULL, SESSION_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (session == MAP_FAILED) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM,
                    "cannot make the memory that is shared with the host: %s. Check the limits "
                    "that `ulimit -a` shows",
                    g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return NULL;
    }

    Shared *shared = g_new(Shared, 1);
    *shared = (Shared){ session, fd, capacity, tsc_is_sound() };
    session->features = features | (shared->tsc ? WIRE_TSC : 0);
    session->heap_sample = heap_sample;
    for (unsigned index = capacity; index < MAX_CHANNELS; index++)
        session->taken[index / 32] |= 1u << index % 32;
    hold_liveness(shared);
    return shared;
}

void shared_free(Shared *shared)
{
    /* Unlocking would follow pointers that a host can have overwritten. The mutex stays on this
     * thread's robust list instead, and so its page stays mapped. */
    shared->session->recorder.word = 0;
    /* A host that runs on keeps its mappings, but need not keep their pages. */
    fallocate(shared->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, SESSION_SIZE,
              (off_t)shared->capacity * CHANNEL_SIZE);
    close(shared->fd);
    g_free(shared);
}

void shared_set_paused(Shared *shared, bool paused)
{
    shared->session->paused = shared->paused = paused;
}

bool shared_repair(Shared *shared)
{
    const uint32_t owner = (uint32_t)gettid();
    const bool was_paused_wrong =
        atomic_exchange(&shared->session->paused, shared->paused) != shared->paused;

    return atomic_exchange(&shared->session->recorder.word, owner) != owner || was_paused_wrong;
}

Channel *shared_map_channel(Shared *shared, unsigned index)
{
    Channel *channel = index < shared->capacity
                           ? mmap(NULL, CHANNEL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                                  shared->fd, (off_t)channel_offset(index))
                           : MAP_FAILED;

    return channel == MAP_FAILED ? NULL : channel;
}

void shared_release_channel(Shared *shared, unsigned index, Channel *channel, bool reuse)
{
    if (reuse) {
        memset(channel, 0, offsetof(Channel, ring));
        atomic_fetch_and(&shared->session->taken[index / 32], ~(1u << index % 32));
    }
    munmap(channel, CHANNEL_SIZE);
}

void shared_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

void session_ring(Session *session)
{
    if (atomic_exchange(&session->doorbell, 1) != 1)
        shared_wake(&session->doorbell);
}

void shared_sleep(Shared *shared, long milliseconds)
{
    const struct timespec timeout = { 0, milliseconds * 1000000 };

    if (shared->expects_request)
        spin_while_equal(&shared->spinner, &shared->session->doorbell, 0, SPIN_TURNS / 4);
    shared->expects_request = false;
    if (!atomic_exchange(&shared->session->doorbell, 0)) {
        syscall(SYS_futex, &shared->session->doorbell, FUTEX_WAIT, 0, &timeout);
        shared->session->doorbell = 0;
    }
}
