/* Stacks with little or no room for a signal frame. Any thread may call these. */
#ifndef STACKS_H
#define STACKS_H

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "specimen.h"

enum { STACK_SIGNAL = SIGUSR2, STACK_MARK = 0x5a };

static __thread sigjmp_buf before_stack_signal;
static __thread int handler_jumps;

/* Overflowing it is fatal. */
static stack_t map_stack(size_t size)
{
    const size_t page = (size_t)getpagesize();
    char *guard =
        mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(guard != MAP_FAILED && mprotect(guard, page, PROT_NONE) == 0);
    return (stack_t){ .ss_sp = guard + page, .ss_size = size };
}

static void unmap_stack(stack_t stack)
{
    const size_t page = (size_t)getpagesize();

    REQUIRE(munmap((char *)stack.ss_sp - page, page + stack.ss_size) == 0);
}

/* About a millisecond, so that a fair share of calls meet a tick of the kernel. */
static FRAME void spin_briefly(void)
{
    SPIN(1000000);
}

static void run_in_fiber(void (*function)(void), size_t stack_size)
{
    const stack_t stack = map_stack(stack_size);
    ucontext_t fiber, back;

    REQUIRE(getcontext(&fiber) == 0);
    fiber.uc_stack = stack;
    fiber.uc_link = &back;
    makecontext(&fiber, function, 0);
    REQUIRE(swapcontext(&back, &fiber) == 0);
    unmap_stack(stack);
}

static void spin_in_tiny_fiber(void)
{
    run_in_fiber(spin_briefly, 512);
}

/* Beside the kernel's frame, it has 3 to 384 KiB. */
static stack_t set_alternate_stack(unsigned *seed)
{
    const stack_t stack =
        map_stack((size_t)sysconf(_SC_MINSIGSTKSZ) + ((size_t)3072 << rand_r(seed) % 8));
    stack_t old;

    REQUIRE(sigaltstack(&stack, &old) == 0 && old.ss_flags == SS_DISABLE);
    return stack;
}

/* Its memory may then be used for anything. */
static void remove_alternate_stack(stack_t stack)
{
    const unsigned char *bytes = stack.ss_sp;
    stack_t old;

    REQUIRE(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &old) == 0);
    REQUIRE(old.ss_sp == stack.ss_sp && old.ss_size == stack.ss_size && !old.ss_flags);
    memset(stack.ss_sp, STACK_MARK, stack.ss_size);
    spin_briefly();
    REQUIRE(bytes[0] == STACK_MARK && memcmp(bytes, bytes + 1, stack.ss_size - 1) == 0);
    unmap_stack(stack);
}

static void on_stack_signal(int number)
{
    char frame[2048];

    ESCAPE(frame);
    spin_briefly();
    ESCAPE(frame);
    if (handler_jumps)
        siglongjmp(before_stack_signal, number);
}

/* The handler runs on the thread's alternate stack, if it has one. It returns or jumps out. */
static void take_stack_signal(unsigned *seed)
{
    const struct sigaction action = { .sa_handler = on_stack_signal, .sa_flags = SA_ONSTACK };

    handler_jumps = rand_r(seed) % 2;
    REQUIRE(sigaction(STACK_SIGNAL, &action, NULL) == 0);
    if (!sigsetjmp(before_stack_signal, 1))
        REQUIRE(raise(STACK_SIGNAL) == 0 && !handler_jumps);
}

#endif
