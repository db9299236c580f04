#include "recorder/sources/sampler/thread_times.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "recorder/sources/queue/stack_copy.h"

#define LOOK_INTERVAL (5 * MILLISECOND)
#define LONGEST_TICK (10 * MILLISECOND)
#define SETTLE_INTERVAL (200 * MILLISECOND)

typedef enum { THREAD_UNKNOWN, THREAD_RUNNING, THREAD_RUNNABLE, THREAD_BLOCKED } ThreadState;

typedef struct {
    pid_t pid, tid;
    ThreadState state;
    Timestamp since;
    int64_t cpu;           /* not told yet; negative if its samples stand for more than it ran */
    uint64_t wait;         /* not told yet */
    uint64_t ran;          /* in all */
    StackCopy *blocked_at; /* if it was looked at during its present wait */
} Account;

struct ThreadTimesTable {
    SamplerOptions options;
    bool has_switches;
    const SamplerSink *sink;
    void *data;

    GHashTable *accounts; /* by tid */
    bool paused, was_ever_paused;
    uint64_t told_cpu;
    uint64_t earlier_children_cpu;
    /* Threads of one process pass the unfinished period between them, so a short thread can get a
     * whole sample. What it got too much is taken off the others' unsampled time. */
    uint64_t excess;
    Timestamp next_look, next_settlement;
    bool told_of_hidden_waits;
};

static uint64_t reaped_children_cpu(void)
{
    struct rusage usage = { 0 };

    getrusage(RUSAGE_CHILDREN, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static void free_account(void *account)
{
    g_free(((Account *)account)->blocked_at);
    g_free(account);
}

ThreadTimesTable *thread_times_new(const SamplerOptions *options, bool has_switches,
                                   const SamplerSink *sink, void *data)
{
    ThreadTimesTable *times_table = g_new(ThreadTimesTable, 1);

    *times_table =
        (ThreadTimesTable){ *options,
                            has_switches,
                            sink,
                            data,
                            .accounts = g_hash_table_new_full(NULL, NULL, NULL, free_account),
                            .paused = options->paused,
                            .was_ever_paused = options->paused,
                            .earlier_children_cpu = reaped_children_cpu() };
    return times_table;
}

void thread_times_free(ThreadTimesTable *times_table)
{
    g_hash_table_unref(times_table->accounts);
    g_free(times_table);
}

static void tell(ThreadTimesTable *times_table, TaskMoment at, const StackCopy *snapshot,
                 Weight weight)
{
    times_table->told_cpu += weight.cpu;
    if (weight.cpu || weight.wait)
        SINK_CALL(times_table->sink, sample, times_table->data, at, snapshot, weight);
}

static TaskMoment moment(const Account *account, Timestamp time)
{
    return (TaskMoment){ account->pid, account->tid, time };
}

static Account *find_account(ThreadTimesTable *times_table, TaskMoment at)
{
    Account *account = g_hash_table_lookup(times_table->accounts, GINT_TO_POINTER(at.tid));

    if (!account) {
        account = g_new(Account, 1);
        *account = (Account){ at.pid, at.tid, THREAD_UNKNOWN, at.time };
        g_hash_table_insert(times_table->accounts, GINT_TO_POINTER(at.tid), account);
    }
    return account;
}

/* Books the time up to `now` to the thread's state. */
static void book(const ThreadTimesTable *times_table, Account *account, Timestamp now)
{
    const uint64_t elapsed = times_table->paused || now < account->since ? 0 : now - account->since;

    if (account->state == THREAD_RUNNING) {
        account->cpu += (int64_t)elapsed;
        account->ran += elapsed;
    } else if (account->state == THREAD_BLOCKED && times_table->options.wall) {
        account->wait += elapsed;
    }
    account->since = MAX(now, account->since);
}

/* Waits that ended unseen go to the next one seen: the total is exact, the split sampled. */
static void tell_wait(ThreadTimesTable *times_table, Account *account, Timestamp now)
{
    tell(times_table, moment(account, now), account->blocked_at, (Weight){ .wait = account->wait });
    account->wait = 0;
}

/* The thread has been seen on a CPU, or with `arriving` on its way to one. */
static Account *see_running(ThreadTimesTable *times_table, TaskMoment at, bool arriving)
{
    Account *account = find_account(times_table, at);

    if (account->state == THREAD_UNKNOWN)
        account->state = arriving ? THREAD_BLOCKED : THREAD_RUNNING;
    else if (account->state == THREAD_RUNNING && arriving)
        account->state = THREAD_UNKNOWN; /* its departure was lost */
    book(times_table, account, at.time);
    if (account->blocked_at) {
        tell_wait(times_table, account, at.time);
        g_clear_pointer(&account->blocked_at, g_free);
    }
    account->state = THREAD_RUNNING;
    return account;
}

static void tell_unsampled(ThreadTimesTable *times_table, Account *account, Timestamp now,
                           uint64_t cpu)
{
    const uint64_t offset = MIN(cpu, times_table->excess);

    account->cpu -= (int64_t)cpu;
    times_table->excess -= offset;
    tell(times_table, moment(account, now), NULL, (Weight){ .cpu = cpu - offset });
}

static void close_account(ThreadTimesTable *times_table, Account *account, Timestamp now)
{
    book(times_table, account, now);
    tell_wait(times_table, account, now);
    if (account->cpu < 0)
        times_table->excess += (uint64_t)-account->cpu;
    else
        tell_unsampled(times_table, account, now, (uint64_t)account->cpu);
    g_clear_pointer(&account->blocked_at, g_free);
    *account = (Account){ account->pid, account->tid, THREAD_UNKNOWN, now };
}

/* A hypervisor can take a CPU away without a context switch. The scheduler's own count leaves that
 * time out, as getrusage() does; it lags by a timer tick at most. */
static void drop_stolen_time(Account *account)
{
    g_autofree char *times = procfs_read(account->tid, "schedstat", NULL);
    const uint64_t most = times ? strtoull(times, NULL, 10) + LONGEST_TICK : UINT64_MAX;

    if (account->ran > most) {
        account->cpu -= (int64_t)(account->ran - most);
        account->ran = most;
    }
}

/* Tells what has piled up, so that it lands near its place on the timeline. */
static void settle(ThreadTimesTable *times_table, Account *account, Timestamp now)
{
    /* A period that is under way on some CPU will still get its sample. */
    const int64_t slack = (int64_t)(4 * SECOND / times_table->options.frequency);

    if (account->state != THREAD_UNKNOWN)
        book(times_table, account, now);
    if (account->blocked_at || account->wait > SETTLE_INTERVAL)
        tell_wait(times_table, account, now);
    if (account->cpu > slack)
        drop_stolen_time(account);
    if (account->cpu > slack)
        tell_unsampled(times_table, account, now, (uint64_t)(account->cpu - slack));
}

static void look_at(ThreadTimesTable *times_table, Account *account, Timestamp now)
{
    if (account->blocked_at || account->state == THREAD_RUNNING ||
        account->state == THREAD_RUNNABLE)
        return;

    account->blocked_at = stack_copy_of_blocked(account->tid);
    if (account->blocked_at) {
        account->state = THREAD_BLOCKED;
        /* Walking it may take the process's code, which will be gone if this wait is its last. */
        book(times_table, account, now);
        tell_wait(times_table, account, now);
    } else if ((errno == EPERM || errno == EACCES) && !times_table->told_of_hidden_waits) {
        times_table->told_of_hidden_waits = true;
        SINK_CALL(
            times_table->sink, blind_spot, times_table->data,
            &(BlindSpotRecord){ "hidden_waits",
                                "the stacks of blocked threads may not be read, so their time is "
                                "[unsampled]; start the host with plugprof, or run as root",
                                0, FEATURE_WALL });
    }
}

static void distrust(ThreadTimesTable *times_table, Account *account, Timestamp now)
{
    (void)times_table;
    if (account->state == THREAD_RUNNING) {
        account->state = THREAD_UNKNOWN;
        account->since = now;
    }
}

static void for_each_account(ThreadTimesTable *times_table,
                             void (*visit)(ThreadTimesTable *, Account *, Timestamp), Timestamp now)
{
    GHashTableIter accounts;
    void *account;

    g_hash_table_iter_init(&accounts, times_table->accounts);
    while (g_hash_table_iter_next(&accounts, NULL, &account))
        visit(times_table, account, now);
}

/* A thread that execs takes over the main thread's id, and its own ends without a word. */
static void close_process(ThreadTimesTable *times_table, TaskMoment at)
{
    GHashTableIter accounts;
    Account *account;

    g_hash_table_iter_init(&accounts, times_table->accounts);
    while (g_hash_table_iter_next(&accounts, NULL, (void **)&account)) {
        if (account->pid == at.pid) {
            close_account(times_table, account, at.time);
            g_hash_table_iter_remove(&accounts);
        }
    }
}

static void note_thread(ThreadTimesTable *times_table, const Event *event)
{
    switch (event->type) {
    case EVENT_SAMPLE:
        see_running(times_table, event->at, false)->cpu -= (int64_t)event->weight.cpu;
        break;
    case EVENT_SCHEDULED:
        see_running(times_table, event->at, true);
        break;
    case EVENT_PREEMPTED:
        see_running(times_table, event->at, false)->state = THREAD_RUNNABLE;
        break;
    case EVENT_BLOCKED:
        see_running(times_table, event->at, false)->state = THREAD_BLOCKED;
        break;
    case EVENT_STARTED:
        find_account(times_table, event->at)->state = THREAD_RUNNABLE;
        break;
    case EVENT_RENAMED:
        find_account(times_table, event->at);
        break;
    case EVENT_EXECUTED:
        close_process(times_table, event->at);
        see_running(times_table, event->at, false);
        break;
    case EVENT_THREAD_ENDED:
        close_account(times_table, see_running(times_table, event->at, false), event->at.time);
        g_hash_table_remove(times_table->accounts, GINT_TO_POINTER(event->at.tid));
        break;
    case EVENT_SWITCHES_LOST:
        for_each_account(times_table, distrust, event->at.time);
        break;
    default:
        break;
    }
}

/* Switching threads, and taking a process down, happen where no event of the host's can see. */
static void tell_remainder(ThreadTimesTable *times_table, const Event *reaped)
{
    if (reaped->at.pid != times_table->options.pid || !times_table->options.launched ||
        times_table->was_ever_paused)
        return;

    const uint64_t used = reaped_children_cpu() - times_table->earlier_children_cpu;
    if (used > times_table->told_cpu)
        tell(times_table, reaped->at, NULL, (Weight){ .cpu = used - times_table->told_cpu });
}

void thread_times_note(ThreadTimesTable *times_table, const Event *event)
{
    if (event->type == EVENT_SAMPLE)
        times_table->told_cpu += event->weight.cpu;

    if (event->type == EVENT_PAUSED || event->type == EVENT_RESUMED) {
        for_each_account(times_table, close_account, event->at.time);
        times_table->paused = event->type == EVENT_PAUSED;
        times_table->was_ever_paused = true;
    } else if (event->type == EVENT_REAPED) {
        close_process(times_table, event->at);
        tell_remainder(times_table, event);
    } else if (times_table->has_switches) {
        note_thread(times_table, event);
    }
}

void thread_times_advance(ThreadTimesTable *times_table, Timestamp now)
{
    if (times_table->paused)
        return;
    if (times_table->options.wall && now >= times_table->next_look) {
        times_table->next_look = now + LOOK_INTERVAL;
        for_each_account(times_table, look_at, now);
    }
    if (now >= times_table->next_settlement) {
        times_table->next_settlement = now + SETTLE_INTERVAL;
        for_each_account(times_table, settle, now);
    }
}
