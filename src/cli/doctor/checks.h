/* Each check tries one thing that plugprof needs, the way that a recording would use it. */
#ifndef PLUGPROF_CLI_DOCTOR_CHECKS_H
#define PLUGPROF_CLI_DOCTOR_CHECKS_H

#include <glib.h>

#include "arch/arch.h"
#include <stdbool.h>

typedef enum { HEALTH_OK, HEALTH_LIMITED, HEALTH_FAILS } Health;

typedef struct {
    Health health;
    char *text; /* what was found; unless all is well, with the remedy */
} Diagnosis;

Diagnosis diagnose(Health health, const char *format, ...) G_GNUC_PRINTF(2, 3);

Diagnosis examine_perf_events(void);
Diagnosis examine_locked_memory(void);
Diagnosis examine_ptrace(void);
Diagnosis examine_agent(const Arch *arch);
Diagnosis examine_libc_debug_information(void);
/* HEALTH_FAILS if `path` is no ELF file that can be read. */
Diagnosis examine_binary(const char *path);

#endif
