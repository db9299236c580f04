#include "recorder/sources/agent/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Shared memory is a file, and so falls under `ulimit -f`. */
static unsigned channels_allowed(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= channel_offset(MAX_CHANNELS))
        return MAX_CHANNELS;
    return limit.rlim_cur < SESSION_SIZE ? 0 : (limit.rlim_cur - SESSION_SIZE) / CHANNEL_SIZE;
}

static void hold_liveness(Session *session)
{
    pthread_mutex_t *liveness = (pthread_mutex_t *)session->recorder.mutex;
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(liveness, &attributes);
    pthread_mutex_lock(liveness);
}

/* Before Linux 5.16, a thread can wait for only one futex. */
static void *relay_doorbell(void *data)
{
    enum { LOOK_MS = 100 }; /* a host can undo the ring that tells of `is_closing` */
    SharedFile *file = data;

    while (!file->is_closing) {
        if (!session_sleep(file->session, LOOK_MS))
            continue;
        if (atomic_exchange(&file->session->ring_filling, false))
            file->watched->ring_filling = true;
        session_ring(file->watched);
    }
    return NULL;
}

SharedFile *shared_file_new(Session *watched, GError **error)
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

    SharedFile *file = g_new(SharedFile, 1);
    *file = (SharedFile){ session, fd, capacity, .watched = watched };
    for (unsigned index = capacity; index < MAX_CHANNELS; index++)
        session->taken[index / 32] |= 1u << index % 32;
    hold_liveness(session);
    if (watched)
        file->relay = g_thread_new("doorbell", relay_doorbell, file);
    return file;
}

void shared_file_free(SharedFile *file)
{
    if (file->relay) {
        file->is_closing = true;
        session_ring(file->session);
        g_thread_join(file->relay);
    }
    /* Unlocking would follow pointers that a host can have overwritten. The mutex stays on this
     * thread's robust list instead, and so its page stays mapped. */
    file->session->recorder.word = 0;
    /* A host that runs on keeps its mappings, but need not keep their pages. */
    fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, SESSION_SIZE,
              (off_t)file->capacity * CHANNEL_SIZE);
    if (file->slots)
        munmap(file->slots, (size_t)file->slot_count * CHANNEL_SIZE);
    close(file->fd);
    g_free(file);
}

bool shared_file_reserve_slots(SharedFile *file, GError **error)
{
    const unsigned count = MIN(MAX_SAMPLE_SLOTS, file->capacity / 2);
    void *slots = mmap(NULL, (size_t)count * CHANNEL_SIZE, PROT_READ, MAP_SHARED, file->fd,
                       (off_t)channel_offset(0));

    if (slots == MAP_FAILED) {
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM,
                            "there is no room for samples in the memory that is shared with the "
                            "host; raise `ulimit -f` and `ulimit -v`");
        return false;
    }
    file->slots = slots;
    file->session->slot_count = file->slot_count = count;
    for (unsigned index = 0; index < count; index++)
        file->session->taken[index / 32] |= 1u << index % 32;
    return true;
}

Channel *shared_file_map_channel(SharedFile *file, unsigned index)
{
    Channel *channel = index >= file->slot_count && index < file->capacity
                           ? mmap(NULL, CHANNEL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd,
                                  (off_t)channel_offset(index))
                           : MAP_FAILED;

    return channel == MAP_FAILED ? NULL : channel;
}

void shared_file_release_channel(SharedFile *file, unsigned index, Channel *channel, bool reuse)
{
    if (reuse) {
        memset(channel, 0, offsetof(Channel, ring));
        atomic_fetch_and(&file->session->taken[index / 32], ~(1u << index % 32));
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

bool session_sleep(Session *session, long milliseconds)
{
    const struct timespec timeout = { 0, milliseconds * 1000000 };

    if (atomic_exchange(&session->doorbell, 0))
        return true;
    syscall(SYS_futex, &session->doorbell, FUTEX_WAIT, 0, &timeout);
    return atomic_exchange(&session->doorbell, 0);
}
