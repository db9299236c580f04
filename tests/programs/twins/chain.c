/* Installs a handler while it is loaded, and then puts back the one that it found. */
#include <signal.h>

#include "specimen.h"

static struct sigaction found;

static void on_signal(int number)
{
    (void)number;
}

__attribute__((constructor)) static void install(void)
{
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, &found);
}

__attribute__((destructor)) static void restore(void)
{
    sigaction(SIGUSR1, &found, NULL);
}
