/* Writes to a full pipe while another thread sends it signals, so that a tracer gets stops in quick
 * succession. Some of them find the registers set to restart the write, or to enter a handler. The
 * arguments are `ignored` or `handled`, and the number of rounds. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "specimen.h"

static int ends[2], rounds;
static bool is_handled;
static pthread_t writer;
static sem_t handler_runs;
static char page[4096];

static void on_signal(int signal, siginfo_t *details, void *context)
{
    (void)signal, (void)details, (void)context;
    sem_post(&handler_runs);
}

static void *send_signals(void *unused)
{
    char room[sizeof page];

    for (int round = 0; round < rounds; round++) {
        if (is_handled)
            pthread_kill(writer, SIGUSR1);
        pthread_kill(writer, SIGWINCH);
        if (is_handled)
            REQUIRE(sem_wait(&handler_runs) == 0);
        SPIN(rand() % 20000);
    }
    REQUIRE(read(ends[0], room, sizeof room) == sizeof room);
    return unused;
}

int main(int argc, char **argv)
{
    const struct sigaction action = { .sa_sigaction = on_signal,
                                      .sa_flags = SA_SIGINFO | SA_RESTART };
    pthread_t sender;

    REQUIRE(argc == 3 && sigaction(SIGUSR1, &action, NULL) == 0);
    is_handled = strcmp(argv[1], "handled") == 0;
    rounds = atoi(argv[2]);
    writer = pthread_self();
    REQUIRE(pipe(ends) == 0 && sem_init(&handler_runs, 0, 0) == 0);
    for (int room = fcntl(ends[1], F_SETPIPE_SZ, sizeof page); room > 0; room -= sizeof page)
        REQUIRE(write(ends[1], page, sizeof page) == sizeof page);

    REQUIRE(pthread_create(&sender, NULL, send_signals, NULL) == 0);
    REQUIRE(write(ends[1], page, sizeof page) == sizeof page);
    REQUIRE(pthread_join(sender, NULL) == 0);
    REQUIRE(sem_trywait(&handler_runs) != 0); /* it ran once for each signal */
    say("done\n");
    return 0;
}
