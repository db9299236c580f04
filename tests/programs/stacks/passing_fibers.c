/* A thread with no guard page runs fibers on two stacks right below its own, and unmaps each
 * afterwards. Each of the three turns, and then the thread, makes 1,000 blocks. */
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "specimen.h"

enum { STACK_SIZE = 256 << 10 };

static FRAME void allocate(void)
{
    for (int i = 0; i < 1000; i++) {
        void *block = malloc(8);

        ESCAPE(block);
        free(block);
    }
}

/* A fiber's first function has no caller, and says so. */
static FRAME void fiber(void)
{
#ifdef __x86_64__
    __asm__ volatile(".cfi_undefined rip");
#elif defined __aarch64__
    __asm__ volatile(".cfi_undefined x30");
#else
    __asm__ volatile(".cfi_undefined eip");
#endif
    allocate();
}

static void run_fiber(char *stack)
{
    ucontext_t back, context;

    getcontext(&context);
    context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
    context.uc_link = &back;
    makecontext(&context, fiber, 0);
    swapcontext(&back, &context);
}

static FRAME void *run_thread(void *memory)
{
    char *lower = memory, *upper = lower + STACK_SIZE;

    run_fiber(lower);
    run_fiber(upper);
    munmap(upper, STACK_SIZE);
    run_fiber(lower);
    munmap(lower, STACK_SIZE);
    allocate();
    return NULL;
}

int main(void)
{
    char *memory =
        mmap(NULL, 3 * STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory + 2 * STACK_SIZE, STACK_SIZE);
    return pthread_create(&thread, &attributes, run_thread, memory) || pthread_join(thread, NULL);
}
