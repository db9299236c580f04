/* How a thread that has got a fatal signal tells the recorder. It may have died inside the agent,
 * or for lack of memory, so it uses no channel: a few notices are part of the session. */
#ifndef PLUGPROF_WIRE_DEATHS_H
#define PLUGPROF_WIRE_DEATHS_H

#include "wire/events.h"

enum { DEATH_NOTICES = 2, DEATH_REGISTERS = 32 };

/* A notice's `turn` only rises, and modulo NOTICE_TURNS it is one of these. */
enum { NOTICE_FREE, NOTICE_FILLING, NOTICE_READY, NOTICE_TURNS = 4 };

typedef enum {
    DEATH_BY_OTHER_CAUSE,
    DEATH_BY_OWN_SIGNAL, /* the process sent it to itself */
    DEATH_IS_EXPECTED,   /* no signal yet: this thread has only removed the host's handler */
} DeathOrigin;

typedef struct {
    /* A futex. The agent's step to NOTICE_READY is a release, which pairs with the acquire in
     * agent_service_serve_deaths(). The thread then waits while the recorder reads its stack. */
    _Atomic uint32_t turn;
    uint32_t key;        /* of the process; of its parent if `is_keyless` */
    uint32_t is_keyless; /* a child that has not joined, as in REQUEST_FORKED */
    uint32_t nested_pids, fork_serial;
    int32_t pid, tid; /* as the host sees them */
    uint32_t word_size;
    int32_t signal, code;    /* si_signo, si_code */
    uint32_t origin, unused; /* DeathOrigin */
    WireU64 address;         /* si_addr */
    WireU64 pc;
    WireU64 registers[DEATH_REGISTERS]; /* by DWARF number */
} DeathNotice;

#endif
