#include "recorder/sources/timer/timer.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include "recorder/os/filter_trial.h"
#include "recorder/os/helper_thread.h"
#include "recorder/sources/queue/stack_copy.h"
#include "recorder/sources/timer/roster.h"
#include "wire/samples.h"

enum { COLLECT_MICROSECONDS = 5000 };

struct Timer {
    Shared *shared;
    EventQueue *queue;
    uint64_t period;
    Timestamp listing_interval, next_listing;
    GThread *thread;
    atomic_bool is_ending;

    GMutex lock; /* of the roster, and of the slots that are ready */
    Roster *roster;
};

/* A filter may fail any of these, but the handler is of no use unless the copy works. */
static bool make_the_agents_calls(void)
{
    static const long calls[] = { TIMER_SYSTEM_CALLS };
    char from = 1, to = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        syscall(calls[i], calls[i] == SYS_prctl ? PR_GET_NAME : -1L, NULL, NULL, 0L, 0L, 0L);
    return syscall(SYS_process_vm_readv, getpid(), &(struct iovec){ &to, 1 }, 1L,
                   &(struct iovec){ &from, 1 }, 1L, 0L) == 1;
}

bool timer_is_safe(GError **error)
{
    const char *oldest = arch_native()->kernel_for_timers;
    struct utsname system = { 0 };

    if (uname(&system) != 0 || strverscmp(system.release, oldest) < 0) {
        g_set_error(
            error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
            "timers would interrupt the host's system calls before Linux %s, and this is %s",
            oldest, system.release);
        return false;
    }
    if (!filter_trial_passes(make_the_agents_calls)) {
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
                            "a seccomp filter forbids timers, or process_vm_readv");
        return false;
    }
    return true;
}

/* The host can write to the slot at any time, so each field is read once. */
static void add_sample(Timer *timer, const volatile SampleSlot *slot, uint32_t key, unsigned file)
{
    const Arch *arch = slot->word_size == 4 ? arch_32bit() : arch_native();
    const uint32_t stack_size = slot->stack_size;
    const unsigned periods = slot->periods;
    const Timestamp time = slot->time.seconds * SECOND + slot->time.nanoseconds, now = clock_now();
    g_autofree char *name =
        g_strndup((const char *)slot->thread_name, sizeof slot->thread_name - 1);
    StackCopy copy = { { arch, slot->pc },
                       (const uint8_t *)slot->stack,
                       MIN(stack_size, SLOT_STACK_BYTES) };
    Event sample = { EVENT_SAMPLE, .weight = { periods, periods * timer->period } };

    if (!arch ||
        !roster_identify(timer->roster,
                         &(SampleOrigin){ key, file, slot->tid, name, MIN(time, now) }, &sample.at))
        return;
    if (event_queue_is_full(timer->queue)) {
        timer->shared->files[file]->session->missed[MISSED_SAMPLES]++;
        return;
    }
    for (size_t i = 0; i < SAMPLE_REGISTERS; i++)
        copy.registers.values[i] = slot->registers[i];
    sample.stack_copy = stack_copy_clone(&copy);
    event_queue_add(timer->queue, &sample);
}

static void collect_from(Timer *timer, unsigned number)
{
    const SharedFile *file = timer->shared->files[number];

    for (unsigned i = 0; i < file->slot_count; i++) {
        _Atomic uint32_t *owner = &file->session->slot_owners[i];
        const uint32_t word = atomic_load_explicit(owner, memory_order_acquire);

        if (word & SLOT_IS_READY)
            add_sample(timer, sample_slot_at(file->slots, i), word & ~SLOT_IS_READY, number);
        /* A process can be killed while it fills a slot. */
        if (word & SLOT_IS_READY || (word && !roster_has_key(timer->roster, word)))
            *owner = 0;
    }
}

static void collect(Timer *timer)
{
    g_mutex_lock(&timer->lock);
    for (unsigned file = 0; file < timer->shared->file_count; file++)
        collect_from(timer, file);
    g_mutex_unlock(&timer->lock);
}

static void *keep_collecting(void *timer)
{
    while (!((Timer *)timer)->is_ending) {
        g_usleep(COLLECT_MICROSECONDS);
        collect(timer);
    }
    return NULL;
}

Timer *timer_start(const SamplerOptions *options, EventQueue *queue, GError **error)
{
    Shared *shared = options->shared;

    if (!shared) {
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
                            "timers need the agent in the host: start the host with "
                            "LD_PRELOAD=$(plugprof path agent), or add --inject to -p");
        return NULL;
    }
    if (!timer_is_safe(error) || !shared_reserve_slots(shared, error))
        return NULL;

    Timer *timer = g_new(Timer, 1);
    *timer = (Timer){ shared, queue, SECOND / options->frequency,
                      (options->wall ? 10 : 100) * MILLISECOND, .roster = roster_new(queue) };
    g_mutex_init(&timer->lock);
    timer_set_paused(timer, options->paused);
    timer->thread = thread_start("samples", keep_collecting, timer, error);
    if (!timer->thread)
        g_clear_pointer(&timer, timer_free);
    return timer;
}

void timer_free(Timer *timer)
{
    timer->is_ending = true;
    if (timer->thread)
        g_thread_join(timer->thread);
    roster_free(timer->roster);
    g_mutex_clear(&timer->lock);
    g_free(timer);
}

uint64_t timer_admit(Timer *timer, const Process *process, bool has_timers)
{
    const char *obstacle =
        !has_timers ? "processes have no samples, because plugprof is only linked to them. Start "
                      "them with LD_PRELOAD=$(plugprof path agent), or use --sampler ptrace"
        : process->is_forked || filter_trial_covers(process->pid)
            ? NULL
            : "processes have no samples, because they started under a seccomp filter that may "
              "forbid timers. Use --sampler ptrace";

    collect(timer); /* under the key that it had */
    g_mutex_lock(&timer->lock);
    roster_add(timer->roster, process);
    g_mutex_unlock(&timer->lock);
    if (obstacle)
        event_queue_add_blind_spot(timer->queue, &(BlindSpot){ BLIND_NO_TIMER, 1, obstacle });
    return obstacle ? 0 : timer->period;
}

void timer_advance(Timer *timer, Timestamp now)
{
    collect(timer);
    if (now < timer->next_listing)
        return;
    timer->next_listing = clock_now() + timer->listing_interval;
    g_mutex_lock(&timer->lock);
    roster_update(timer->roster);
    g_mutex_unlock(&timer->lock);
}

void timer_set_paused(Timer *timer, bool paused)
{
    shared_pause_samples(timer->shared, paused);
}
