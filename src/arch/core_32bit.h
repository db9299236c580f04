/* The notes of an i386 process's core file, which the headers of a 64-bit build do not give. */
#ifndef PLUGPROF_ARCH_CORE_32BIT_H
#define PLUGPROF_ARCH_CORE_32BIT_H

#include <stdint.h>
#include <sys/procfs.h>

typedef struct {
    struct elf_siginfo pr_info;
    int16_t pr_cursig;
    uint32_t pr_sigpend, pr_sighold;
    int32_t pr_pid, pr_ppid, pr_pgrp, pr_sid;
    uint32_t times[8];
    uint32_t pr_reg[17];
    int32_t pr_fpvalid;
} ThreadStatus32;

typedef struct {
    char pr_state, pr_sname, pr_zomb, pr_nice;
    uint32_t pr_flag;
    uint16_t pr_uid, pr_gid;
    int32_t pr_pid, pr_ppid, pr_pgrp, pr_sid;
    char pr_fname[16], pr_psargs[ELF_PRARGSZ];
} ProcessInfo32;

typedef struct {
    int32_t number, error, code;
    uint32_t address_or_sender;
    uint32_t rest[28];
} SignalInfo32;

#endif
