/* broken_pipe pipe|socket default|ignored|handled|blocked at_once|later: a large write whose reader
 * sends an ignored signal, which stops the writer only under a tracer, and then leaves. Prints how
 * many times SIGPIPE was handled. */
#include <signal.h>
#include <sys/socket.h>

#include "specimen.h"

static char data[4 << 20];
static volatile sig_atomic_t handled;

static void count(int signal)
{
    (void)signal;
    handled++;
}

static void await_sleep(pid_t pid)
{
    char path[32], state = 0;

    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    while (state != 'S') {
        FILE *file = fopen(path, "r");

        REQUIRE(file && fscanf(file, "%*d %*s %c", &state) == 1 && fclose(file) == 0);
        usleep(1000);
    }
}

static void read_and_leave(int fd, pid_t writer, int waits)
{
    REQUIRE(read(fd, data, 1) == 1);
    await_sleep(writer);
    REQUIRE(kill(writer, SIGWINCH) == 0);
    if (waits)
        await_sleep(writer);
    /* A close with unread data would fail a socket's next call with ECONNRESET instead. */
    shutdown(fd, SHUT_RDWR);
    _exit(0);
}

int main(int argc, char **argv)
{
    const pid_t writer = getpid();
    sigset_t blocked;
    int ends[2];

    REQUIRE(argc == 4);
    REQUIRE((*argv[1] == 'p' ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
    signal(SIGPIPE, *argv[2] == 'i' ? SIG_IGN : *argv[2] == 'h' ? count : SIG_DFL);
    sigemptyset(&blocked);
    if (*argv[2] == 'b')
        sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    if (fork() == 0)
        read_and_leave(ends[0], writer, *argv[3] == 'l');
    close(ends[0]);

    const ssize_t written = write(ends[1], data, sizeof data);
    REQUIRE(written > 0 && written < (ssize_t)sizeof data);
    say("%d\n", handled);
    return 0;
}
