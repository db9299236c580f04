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

/* The samplers are tried on `plugprof doctor --trial-host`. It keeps a CPU busy until its standard
 * input is closed, or for a second of CPU time. */
#define TRIAL_HOST_OPTION "trial-host"
void run_trial_host(void);

Diagnosis examine_perf_events(void);
Diagnosis examine_locked_memory(void);
Diagnosis examine_timers(void);
Diagnosis examine_ptrace(void);
Diagnosis examine_agent(const Arch *arch);
Diagnosis examine_libc_debug_information(void);
/* HEALTH_FAILS if `path` is no ELF file that can be read. */
Diagnosis examine_binary(const char *path);

#endif
