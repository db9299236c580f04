/* A JNI library that probes the processor under a handler of its own. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { JNI_VERSION = 0x10006 };

static void on_probe_fault(int signal)
{
    _exit(signal);
}

__attribute__((visibility("default"))) int JNI_OnLoad(void)
{
    struct sigaction former;

    sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_probe_fault }, &former);
    if (getenv("TIDY"))
        sigaction(SIGSEGV, &former, NULL);
    return JNI_VERSION;
}
