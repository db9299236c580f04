/* How the timer sampler's handler passes a sample to the recorder. The first channels of a session
 * serve as slots: a handler takes a free one, fills it and marks it ready, and never waits. */
#ifndef PLUGPROF_WIRE_SAMPLES_H
#define PLUGPROF_WIRE_SAMPLES_H

#include "wire/session.h"

/* A word of Session.slot_owners is 0 while its slot is free, and then the key of the process that
 * fills it. Adding this bit is a release, which pairs with the acquire in the collector. */
#define SLOT_IS_READY (UINT32_C(1) << 31)

enum { SAMPLE_REGISTERS = 32 };

typedef struct {
    int32_t tid;      /* as the host sees it */
    uint32_t periods; /* of CPU time that the sample stands for */
    uint32_t word_size;
    uint32_t stack_size;
    char thread_name[16];
    struct {
        WireU64 seconds, nanoseconds;
    } time; /* CLOCK_MONOTONIC */
    WireU64 pc;
    WireU64 registers[SAMPLE_REGISTERS]; /* by DWARF number */
    uint8_t stack[];                     /* from the stack pointer upwards */
} SampleSlot;

enum { SLOT_STACK_BYTES = CHANNEL_SIZE - sizeof(SampleSlot) };

static inline SampleSlot *sample_slot_at(void *slots, unsigned index)
{
    return (SampleSlot *)((char *)slots + (size_t)index * CHANNEL_SIZE);
}

/* What the agent calls to set its timers up, and in their handler. */
#define TIMER_SYSTEM_CALLS                                                                    \
    SYS_timer_create, SYS_timer_settime, SYS_timer_delete, SYS_rt_sigaction, SYS_sigaltstack, \
        SYS_process_vm_readv, SYS_prctl, SYS_mprotect, SYS_getdents64, SYS_gettid, SYS_tgkill

#endif
