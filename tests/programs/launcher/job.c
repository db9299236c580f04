/* A host that does one thing to its job, named by its argument. It prints "done" and exits 7. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t caught;

static void count_signal(int number)
{
    (void)number;
    caught++;
}

static void echo_line(void)
{
    char line[99];

    if (fgets(line, sizeof line, stdin))
        printf("read %s", line);
}

static void signal_own_group(void)
{
    for (int number = 1; number < NSIG; number++) {
        if (signal(number, count_signal) != SIG_ERR) {
            caught = 0;
            kill(0, number);
            if (caught != 1)
                printf("signal %d came %d times\n", number, caught);
        }
    }
}

static void await_signal(int number)
{
    sigset_t one, before;

    sigemptyset(&one);
    sigaddset(&one, number);
    sigprocmask(SIG_BLOCK, &one, &before);
    (void)signal(number, count_signal);
    puts("waiting");
    while (!caught)
        sigsuspend(&before);
}

static void take_terminal(void)
{
    (void)signal(SIGTTOU, SIG_IGN);
    setpgid(0, 0);
    tcsetpgrp(STDIN_FILENO, getpid());
}

/* The worker continues the host only when it has done its work. */
static void stop_beside_worker(void)
{
    const pid_t host = getpid();

    if (fork() == 0) {
        echo_line();
        for (int i = 0; i < 1000000; i++) {
            void *volatile block = malloc(8);

            free(block);
        }
        kill(host, SIGCONT);
        _exit(0);
    }
    (void)raise(SIGSTOP);
    wait(NULL);
}

int main(int argc, char **argv)
{
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    printf("pid %d\n", getpid());
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "suspend") == 0)
            (void)raise(SIGTSTP);
        else if (strcmp(argv[i], "suspend_group") == 0)
            kill(0, SIGTSTP);
        else if (strcmp(argv[i], "stop") == 0)
            (void)raise(SIGSTOP);
        else if (strcmp(argv[i], "stop_beside_worker") == 0)
            stop_beside_worker();
        else if (strcmp(argv[i], "new_group") == 0)
            setpgid(0, 0);
        else if (strcmp(argv[i], "take_terminal") == 0)
            take_terminal();
        else if (strcmp(argv[i], "read") == 0)
            echo_line();
        else if (strcmp(argv[i], "signal_group") == 0)
            signal_own_group();
        else
            await_signal(atoi(argv[i]));
    }
    puts("done");
    return 7;
}
