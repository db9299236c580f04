/* Watches a process tree through perf events, its agents' timers or ptrace, and tells a sink what
 * it saw. It knows nothing of modules or stacks. All calls come from one thread, and the sink is
 * called on that thread, from sampler_drain() and sampler_finish() alone. */
#ifndef PLUGPROF_RECORDER_SOURCES_SAMPLER_SAMPLER_H
#define PLUGPROF_RECORDER_SOURCES_SAMPLER_SAMPLER_H

#include "recorder/model/task.h"
#include "recorder/sources/queue/sink.h"

typedef struct Sampler Sampler;

/* SAMPLER_AUTO tries perf events and then timers, and never traces. If neither works, it gives a
 * sampler that only reaps, with `may_go_without`. `notice` is then, as after any fallback, one line
 * for the user; otherwise NULL.
 *
 * With a launched host the sampler owns wait(): it reaps every child of this process. */
Sampler *sampler_start(const SamplerOptions *options, const SamplerSink *sink, void *data,
                       char **notice, GError **error);
/* Lets go of whatever is still running, and leaves it as it was. */
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* "perf", "timer" or "ptrace"; "" if it takes no samples. */
const char *sampler_name(const Sampler *sampler);
/* Whether the agents take the samples. */
bool sampler_needs_agents(const Sampler *sampler);
/* The least time between two samples of a thread, whatever the frequency; or 0. */
uint64_t sampler_resolution(const Sampler *sampler);
/* For a process whose agent has got a key, or another shared file. Returns the period that it is to
 * sample itself with, in nanoseconds, or 0. */
uint64_t sampler_admit(Sampler *sampler, const Process *process, bool has_timers);
/* Whether mappings, forks and execs are told. */
bool sampler_follows_processes(const Sampler *sampler);

/* Tells the sink all that happened before `until`, which the caller has read from the clock. Cheap
 * when there is nothing to tell. Call it every 10 ms or so, and after `wake`. */
void sampler_drain(Sampler *sampler, Timestamp until);
/* Tells the sink the rest, the time not yet accounted for included. */
void sampler_finish(Sampler *sampler);

/* While paused it takes no samples and counts no time, but tells everything else. */
void sampler_set_paused(Sampler *sampler, bool paused);
/* For a launched host: false once it and every other child of ours has been told as reaped. */
bool sampler_has_children(const Sampler *sampler);

#endif
