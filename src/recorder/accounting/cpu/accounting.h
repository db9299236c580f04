/* Adds up the samples of one slice of the timeline. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_ACCOUNTING_CPU_ACCOUNTING_H
#define PLUGPROF_RECORDER_ACCOUNTING_CPU_ACCOUNTING_H

#include "recorder/model/sample.h"
#include "recorder/output/emitter.h"

typedef struct CpuAccounting CpuAccounting;

CpuAccounting *cpu_accounting_new(Emitter *emitter);
void cpu_accounting_free(CpuAccounting *accounting);

void cpu_accounting_add(CpuAccounting *accounting, Thread *thread, StackId stack, Weight weight);
bool cpu_accounting_is_empty(const CpuAccounting *accounting);
/* Writes the CPU records, and starts again. */
void cpu_accounting_write(CpuAccounting *accounting);

#endif
