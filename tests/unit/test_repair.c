/* Repairs a write in a traced child. The states are a few instructions long in a real run, so the
 * tests set the child's registers as the kernel does. */
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/os/thread_state.h"
#include "recorder/sources/ptrace/repair.h"

#ifdef __x86_64__

typedef struct {
    pid_t pid;
    int ends[2];
    Registers registers;
} Writer;

/* The child is stopped in a write to a full pipe, of which it has moved nothing. */
static void stop_writer(Writer *writer, const void *unused)
{
    static const char page[4096];
    BlockedState state;
    int status;

    (void)unused;
    g_assert_cmpint(pipe(writer->ends), ==, 0);
    g_assert_cmpint(fcntl(writer->ends[1], F_SETPIPE_SZ, sizeof page), ==, sizeof page);
    g_assert_cmpint(write(writer->ends[1], page, sizeof page), ==, sizeof page);
    writer->pid = fork();
    g_assert_cmpint(writer->pid, >=, 0);
    if (writer->pid == 0) {
        close(writer->ends[0]);
        _exit(write(writer->ends[1], page, sizeof page) < 0);
    }
    while (!blocked_state_of(writer->pid, &state) || state.call != SYS_write)
        g_usleep(1000);
    g_assert_cmpint(ptrace(PTRACE_SEIZE, writer->pid, NULL, NULL), ==, 0);
    g_assert_cmpint(ptrace(PTRACE_INTERRUPT, writer->pid, NULL, NULL), ==, 0);
    g_assert_cmpint(waitpid(writer->pid, &status, 0), ==, writer->pid);
    g_assert_true(registers_read(writer->pid, &writer->registers));
}

static void end_writer(Writer *writer, const void *unused)
{
    (void)unused;
    kill(writer->pid, SIGKILL);
    waitpid(writer->pid, NULL, 0);
    close(writer->ends[0]);
    close(writer->ends[1]);
}

static Registers repaired(const Writer *writer)
{
    Registers registers = writer->registers;

    g_assert_true(registers_write(writer->pid, &registers));
    repair_begin(&(Repair){ 0 }, writer->pid, &registers, false);
    g_assert_true(registers_read(writer->pid, &registers));
    return registers;
}

static void test_restart_is_left_alone(Writer *writer, const void *unused)
{
    (void)unused;
    writer->registers.rax = SYS_write;
    writer->registers.rip -= 2;

    const Registers after = repaired(writer);
    g_assert_cmpmem(&after, sizeof after, &writer->registers, sizeof after);
}

static void test_count_that_equals_the_number_is_continued(Writer *writer, const void *unused)
{
    (void)unused;
    writer->registers.rax = SYS_write;

    const Registers after = repaired(writer);
    g_assert_cmpuint(after.rip, ==, writer->registers.rip - 2);
    g_assert_cmpuint(after.rsi, ==, writer->registers.rsi + SYS_write);
    g_assert_cmpuint(after.rdx, ==, writer->registers.rdx - SYS_write);
}

#endif

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#ifdef __x86_64__
    g_test_add("/repair/restart-is-left-alone", Writer, NULL, stop_writer,
               test_restart_is_left_alone, end_writer);
    g_test_add("/repair/count-that-equals-the-number-is-continued", Writer, NULL, stop_writer,
               test_count_that_equals_the_number_is_continued, end_writer);
#endif
    return g_test_run();
}
