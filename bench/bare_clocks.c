/* bare_clocks COUNT COMMAND...: runs the command with the least that sampling by perf events takes:
 * an inherited clock event for each of COUNT CPUs, of which the last real one stands in for those
 * that the machine lacks. Nothing reads the samples. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RING_BYTES = 256 << 10 };

int main(int argc, char **argv)
{
    const long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    const long cpus = get_nprocs();
    const struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
                                           .size = sizeof clock,
                                           .config = PERF_COUNT_SW_CPU_CLOCK,
                                           .sample_period = 1000000000 / 999,
                                           .sample_type = PERF_SAMPLE_STACK_USER,
                                           .sample_stack_user = 65528,
                                           .inherit = 1,
                                           .exclude_kernel = 1 };
    int status = 1;

    for (long cpu = 0; cpu < count; cpu++) {
        const int event = (int)syscall(SYS_perf_event_open, &clock, 0, cpu < cpus ? cpu : cpus - 1,
                                       -1, PERF_FLAG_FD_CLOEXEC);

        /* The kernel overwrites a ring that is mapped read-only. */
        if (event < 0 || (cpu < cpus && mmap(NULL, getpagesize() + RING_BYTES, PROT_READ,
                                             MAP_SHARED, event, 0) == MAP_FAILED)) {
            perror("bare_clocks");
            return 1;
        }
    }
    if (count > 0 && fork() == 0) {
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    wait(&status);
    return status != 0;
}
