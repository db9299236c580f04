/* The generated code of one process: perf maps, jitdump files and GDB's JIT interface. It is asked
 * about executable addresses that lie in no image. Not thread-safe. */
#ifndef PLUGPROF_RECORDER_JIT_JIT_H
#define PLUGPROF_RECORDER_JIT_JIT_H

#include "recorder/model/stacks.h"
#include "recorder/os/clock.h"
#include "recorder/os/procfs.h"
#include "symbols/image.h"

typedef struct Jit Jit;

/* A bit for each of known_hosts whose switches go into a host's environment; 0 leaves it alone. */
typedef uint32_t RuntimeSet;

typedef struct {
    pid_t pid;
    int memory; /* for procfs_read_memory(), or -1; stays the caller's */
    const Arch *arch;
    Timestamp started;
    RuntimeSet runtimes; /* of the host's launch; the files that they cause are deleted */
} JitProcess;

/* Those whose switches are harmless, and those that `list`, the value of --jit or NULL, names. */
bool jit_parse_runtimes(const char *list, RuntimeSet *set, GError **error);
/* Adds their switches to a host's environment; returns it as g_environ_setenv() does. */
char **jit_prepare_environment(RuntimeSet set, char **environment);
/* A copy of `command` with the switches that only a command line takes quietly. */
GStrv jit_prepare_command(RuntimeSet set, const char *const *command);

/* Cheap: nothing is read until generated code shows up. */
Jit *jit_new(const JitProcess *process, Stacks *stacks);
/* When the process has ended, or the recording has: names what can still be named, and tidies up.
 * Returns how many frames are left with no name. */
unsigned jit_finish(Jit *jit);
void jit_free(Jit *jit);
/* If the process has a runtime that nobody asked for names: what is missed, and the option that
 * asks. Else NULL. */
const char *jit_advice(const Jit *jit);

/* Each executable mapping that is no image: a jitdump announces itself by one. */
void jit_note_mapping(Jit *jit, const Mapping *mapping);
/* Each image: it may hold a JIT descriptor. What it generates is charged to `module`. */
void jit_note_load(Jit *jit, Module *module, uint64_t bias);
void jit_note_unload(Jit *jit, Module *module, uint64_t bias);

/* Reads what has been added; called about every 10 ms. True if code was replaced, so that frames
 * and rules given out earlier may no longer be the answers for their addresses. */
bool jit_poll(Jit *jit);

/* From registered unwind tables, else from the prologue, else the frame pointer rule. Call it after
 * jit_frame(), which reads what is new. `interrupted` as in UnwindState. */
ImageRule jit_rule(Jit *jit, uint64_t address, bool interrupted);
/* The frame for the code that was at `address` at `time`. Its name may follow later. */
FrameId jit_frame(Jit *jit, uint64_t address, Timestamp time);

#endif
