/* An LV2 effect of which one call in 25 lends its CPU to another thread for 6 ms, and
 * one in 100 computes for 2 ms. */
#include <lv2/core/lv2.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "specimen.h"

static sem_t wanted;
static atomic_int is_lent;

static void *compete(void *unused)
{
    while (sem_wait(&wanted) == 0) {
        for (const int64_t end = thread_cpu_ns() + 6000000; thread_cpu_ns() < end;)
            SPIN(10000);
        is_lent = 0;
    }
    return unused;
}

static FRAME void refill_noise(void)
{
    SPIN_MS(2);
}

static void run(LV2_Handle instance, uint32_t frames)
{
    static int blocks;

    (void)instance, (void)frames;
    if (++blocks % 25 == 0) {
        is_lent = 1;
        sem_post(&wanted);
        while (is_lent)
            sched_yield();
    } else if (blocks % 100 == 10) {
        refill_noise();
    }
}

EXPORT const LV2_Descriptor *lv2_descriptor(uint32_t index)
{
    static const LV2_Descriptor descriptor = { .URI = "urn:test:shared", .run = run };
    pthread_t rival;
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0 && sem_init(&wanted, 0, 0) == 0);
    REQUIRE(pthread_create(&rival, NULL, compete, NULL) == 0);
    return index ? NULL : &descriptor;
}
