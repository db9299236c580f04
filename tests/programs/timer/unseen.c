/* unseen: says "ready", and computes forever with the timers' signal blocked. */
#include <signal.h>
#include <sys/syscall.h>

#include "specimen.h"

int main(void)
{
    const uint64_t timer_signal = UINT64_C(1) << 32;

    puts("ready");
    fflush(stdout);
    for (;;) {
        void *block = malloc(1);

        ESCAPE(block);
        free(block);
        REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &timer_signal, NULL, sizeof timer_signal) ==
                0);
        SPIN_MS(10);
    }
}
