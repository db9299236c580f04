#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/doctor/checks.h"
#include "recorder/sources/perf/perf.h"
#include "recorder/sources/sampler/sampler.h"
#include "recorder/sources/timer/timer.h"

enum { USUAL_FREQUENCY = 999 };

/* The limit is CPU time, so that a busy machine does not shorten the trial. */
void run_trial_host(void)
{
    struct pollfd input = { STDIN_FILENO, POLLIN };

    while (poll(&input, 1, 0) == 0 && clock() < CLOCKS_PER_SEC) {
        /* In user code, which may be all that perf events are allowed to sample. */
        for (volatile int turn = 0; turn < 100000; turn++)
            continue;
    }
}

static void count_sample(void *samples, TaskMoment at, const StackCopy *stack_copy, Weight weight)
{
    (void)at;
    *(unsigned *)samples += stack_copy && stack_copy->stack_size ? weight.samples : 0;
}

/* The host is this program. It starts when a byte is written to `*input`, and ends when that is
 * closed. */
static pid_t fork_host(int *input)
{
    int ends[2];
    char start;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;

    const pid_t host = fork();
    if (host == 0) {
        close(ends[1]);
        /* If stdin was closed, the pipe is in its place already, and marked close-on-exec. */
        if (read(ends[0], &start, 1) == 1 && dup2(ends[0], STDIN_FILENO) >= 0 &&
            fcntl(STDIN_FILENO, F_SETFD, 0) == 0)
            execl("/proc/self/exe", "plugprof", "doctor", "--" TRIAL_HOST_OPTION, NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[0]);
    *input = ends[1];
    return host;
}

static void wait_and_drain(Sampler *sampler)
{
    g_usleep(1000);
    sampler_drain(sampler, clock_now());
}

static bool try_sampler(SamplerKind kind, GError **error)
{
    static const SamplerSink counter = { .sample = count_sample };
    g_autofree char *notice = NULL;
    unsigned samples = 0;
    int input = -1;
    const SamplerOptions options = { fork_host(&input), true, kind, USUAL_FREQUENCY };

    if (options.pid < 0) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "cannot start a process to try it on: %s", g_strerror(errno));
        return false;
    }

    g_autoptr(Sampler) sampler = sampler_start(&options, &counter, &samples, &notice, error);
    if (!sampler) {
        close(input);
        waitpid(options.pid, NULL, 0);
        return false;
    }

    const bool started = write(input, "", 1) == 1;
    while (started && !samples && sampler_has_children(sampler))
        wait_and_drain(sampler);
    close(input);
    while (sampler_has_children(sampler))
        wait_and_drain(sampler);
    if (!samples)
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                            "allowed, but a trial gave no stacks; a sandbox may only pretend to "
                            "have this, so try outside it");
    return samples;
}

Diagnosis examine_perf_events(void)
{
    g_autoptr(GError) error = NULL;

    if (!try_sampler(SAMPLER_PERF, &error))
        return diagnose(HEALTH_FAILS, "%s", error->message);
    if (!perf_sees_kernel())
        return diagnose(HEALTH_LIMITED,
                        "time in system calls will show as [unsampled]; to charge it to its "
                        "callers, run `sudo sysctl kernel.perf_event_paranoid=1`");
    return diagnose(HEALTH_OK, "samples of user code and of system calls");
}

Diagnosis examine_timers(void)
{
    g_autoptr(GError) error = NULL;

    if (!timer_is_safe(&error))
        return diagnose(HEALTH_FAILS, "%s; without perf events, use --sampler ptrace",
                        error->message);
    return diagnose(HEALTH_OK, "for sampling without perf events");
}

Diagnosis examine_ptrace(void)
{
    g_autoptr(GError) error = NULL;

    if (!try_sampler(SAMPLER_PTRACE, &error))
        return diagnose(HEALTH_FAILS, "%s", error->message);
    return diagnose(HEALTH_OK, "for --crash-dump, --inject and --sampler ptrace");
}

static Diagnosis describe_rings(const Perf *perf)
{
    g_autofree char *size = g_format_size_full(perf_ring_size(perf), G_FORMAT_SIZE_IEC_UNITS);

    if (perf_is_cramped(perf))
        return diagnose(HEALTH_LIMITED,
                        "only %s for each CPU's samples, so deep stacks will be cut; raise "
                        "`ulimit -l`, or run `sudo sysctl kernel.perf_event_mlock_kb=8192`",
                        size);
    return diagnose(HEALTH_OK, "%s for each CPU's samples", size);
}

Diagnosis examine_locked_memory(void)
{
    if (!perf_is_allowed())
        return diagnose(HEALTH_OK, "none is needed without perf events");

    const SamplerOptions options = { getpid(), .frequency = USUAL_FREQUENCY, .paused = true };
    g_autoptr(GError) error = NULL;
    EventQueue *queue = event_queue_new(NULL, NULL);
    Perf *perf = perf_start(&options, queue, &error);
    const Diagnosis result =
        perf ? describe_rings(perf) : diagnose(HEALTH_FAILS, "%s", error->message);

    g_clear_pointer(&perf, perf_free);
    event_queue_free(queue);
    return result;
}
