/* The probes on functions that take and drop references. The recorder keeps the balance. */
#include "wire/references.h"

#include "agent/check/watch.h"
#include "agent/probes/handler.h"

static bool on_call(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const ReferenceProbe *probe = (const ReferenceProbe *)data;
    const uintptr_t *object =
        probe->argument ? (const uintptr_t *)probe_frame_argument(frame, probe->argument - 1)
                        : NULL;

    (void)saved;
    if (probe->action == REFERENCE_TEARDOWN) {
        KEEP_ERRNO();
        if (agent_link.joined)
            thread_ask(&(Request){ REQUEST_JUDGE_REFERENCES, { probe->scheme } });
    } else if (object) {
        /* The function is about to read the count itself. */
        const uint32_t count = probe->count_word
                                   ? *(const volatile uint32_t *)(object + probe->count_word)
                                   : REFERENCE_COUNT_UNKNOWN;

        WATCH_NOTE(probe_frame_start(frame),
                   probe->action == REFERENCE_DROP ? NOTE_REFERENCE_DROPPED : NOTE_REFERENCE_TAKEN,
                   .reference = { probe->scheme, (uintptr_t)object, count });
    }
    return false;
}

PROBE_HANDLER(PROBE_REFERENCE, .enter = on_call);
