#include "recorder/model/unix_calls.h"

enum { MAX_NESTED = 64 };

typedef struct {
    Timestamp time;
    uint64_t sp;
    StackId stack;
} UnixCall;

struct UnixCalls {
    GArray *later; /* UnixCall: from `next` on, those that no sample has reached yet */
    guint next;
    /* The latest call last. Those before it lie higher on the stack, and may have called back. */
    UnixCall nested[MAX_NESTED];
    unsigned depth;
};

UnixCalls *unix_calls_new(void)
{
    UnixCalls *calls = g_new0(UnixCalls, 1);

    calls->later = g_array_new(false, false, sizeof(UnixCall));
    return calls;
}

void unix_calls_free(UnixCalls *calls)
{
    g_array_unref(calls->later);
    g_free(calls);
}

static void advance(UnixCalls *calls, Timestamp time)
{
    for (; calls->next < calls->later->len; calls->next++) {
        const UnixCall *call = &g_array_index(calls->later, UnixCall, calls->next);

        if (call->time > time)
            break;
        while (calls->depth &&
               (calls->depth == MAX_NESTED || calls->nested[calls->depth - 1].sp <= call->sp))
            calls->depth--;
        calls->nested[calls->depth++] = *call;
    }
    if (calls->next > calls->later->len / 2) {
        g_array_remove_range(calls->later, 0, calls->next);
        calls->next = 0;
    }
}

void unix_calls_add(UnixCalls *calls, Timestamp time, uint64_t sp, StackId stack)
{
    /* No sample is this late, so a thread that gets none does not pile up calls. */
    advance(calls, time - MIN(time, SECOND));
    g_array_append_vals(calls->later, &(UnixCall){ time, sp, stack }, 1);
}

StackId unix_calls_find(UnixCalls *calls, Timestamp time, uint64_t sp)
{
    advance(calls, time);
    for (unsigned i = calls->depth; i-- > 0;)
        if (!sp || calls->nested[i].sp == sp)
            return calls->nested[i].stack;
    return (StackId){ 0 };
}
