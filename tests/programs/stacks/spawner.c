/* Spends its time in vfork, which keeps its return address in a register. */
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    for (int i = 0; i < 2000; i++) {
        if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            _exit(0);
        wait(NULL);
    }
    return 0;
}
