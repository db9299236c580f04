/* Interrupts mmap() at each of its first instructions in turn, by x86's trap flag. The handler
 * jumps out, or allocates and returns. Two blocks are allocated for each instruction. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <x86intrin.h>

#include "work.h"

enum { INSTRUCTIONS = 320, TRAP_FLAG = 1 << 8 };

static sigjmp_buf before_call;
static volatile sig_atomic_t steps_left, is_jumping;

ALLOCATING_FUNCTION(host_allocate)

static void step(int signal, siginfo_t *info, void *argument)
{
    ucontext_t *context = argument;

    (void)info;
    /* It stands for a timer's signal, which would have to wait while it is blocked. */
    if (--steps_left > 0 || sigismember(&context->uc_sigmask, SIGALRM))
        return;
    if (is_jumping)
        siglongjmp(before_call, signal);
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    host_allocate(1);
}

static void interrupt_at(int instruction, int jumps)
{
    steps_left = instruction;
    is_jumping = jumps;
    if (sigsetjmp(before_call, 1))
        return;
    __writeeflags(__readeflags() | TRAP_FLAG);
    ESCAPE(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    while (steps_left > 0)
        continue;
}

int main(void)
{
    const struct sigaction action = { .sa_sigaction = step, .sa_flags = SA_SIGINFO };

    REQUIRE(sigaction(SIGTRAP, &action, NULL) == 0);
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096); /* binds it */
    for (int instruction = 1; instruction <= INSTRUCTIONS; instruction++) {
        /* The later calls are interrupted while they recover from the jump before. */
        interrupt_at(INSTRUCTIONS, 1);
        interrupt_at(instruction, 1);
        host_allocate(1);
        interrupt_at(INSTRUCTIONS, 1);
        interrupt_at(instruction, 0);
    }
    say("done\n");
    return 0;
}
