/* wandering SEED
 *
 * Wanders up and down through frames of every kind, allocating on the way, and prints the callers
 * of each allocation from `main` on. Frames of different kinds often end at the same sp, and leave
 * their return addresses behind. */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>

#include "specimen.h"

enum { MAX_DEPTH = 14, ALLOCATIONS = 30000 };

static const char *path[MAX_DEPTH];
static int depth, left = ALLOCATIONS;

static FRAME void allocate(void)
{
    void *block = malloc(8);

    ESCAPE(block);
    free(block);
    left--;
    printf("main");
    for (int i = 0; i < depth; i++)
        printf(";step_%s", path[i]);
    puts("");
}

static void go_deeper(void);

static inline __attribute__((always_inline)) void wander(const char *name)
{
    path[depth++] = name;
    while (left && random() % 5 > 1) {
        if (depth < MAX_DEPTH && random() % 3)
            go_deeper();
        else
            allocate();
    }
    depth--;
}

static FRAME void step_small(void)
{
    wander("small");
}

static FRAME void step_large(void)
{
    char pad[200];

    ESCAPE(pad);
    wander("large");
}

static FRAME void step_variable(void)
{
    ESCAPE(alloca((uintptr_t)__builtin_frame_address(0) % 1024 + 16));
    wander("variable");
}

static FRAME void step_realigned(void)
{
    _Alignas(256) char pad[16];

    ESCAPE(pad);
    ESCAPE(alloca(16 + (size_t)random() % 2 * 32));
    wander("realigned");
}

static FRAME void step_handler(int number)
{
    (void)number;
    wander("handler");
}

static FRAME void step_raising(void)
{
    path[depth++] = "raising";
    if (depth < MAX_DEPTH && random() % 8 == 0)
        raise(SIGUSR1);
    depth--;
}

static FRAME void go_deeper(void)
{
    static void (*const steps[])(void) = { step_small, step_large, step_variable, step_realigned,
                                           step_raising };

    steps[random() % 5]();
}

int main(int argc, char **argv)
{
    srandom(argc > 1 ? (unsigned)atoi(argv[1]) : 0);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = step_handler, .sa_flags = SA_NODEFER },
              NULL);
    while (left)
        go_deeper();
    return 0;
}
