#include "recorder/features/hang/hang.h"

#include "recorder/features/hang/blame.h"
#include "recorder/features/hang/waits.h"

static void write_thread(const HangContext *context, const HungThread *hung)
{
    Emitter *emitter = context->emitter;
    HungThreadRecord record = { .timeout = context->timeout,
                                .doing = hung->doing,
                                .deadlock = hung->deadlock };

    record.thread = emitter_thread(emitter, hung->thread);
    record.stack = emitter_stack(emitter, hung->stack);
    record.awaited = emitter_thread(emitter, hung->awaited ? hung->awaited->thread : NULL);
    emitter_add(emitter, &(Record){ RECORD_HUNG_THREAD, .hung_thread = record });
}

bool hang_record(const HangContext *context)
{
    g_autoptr(GPtrArray) threads = hung_threads_take(context);
    g_autofree char *limit = g_strdup_printf("%g s", (double)context->timeout / SECOND);

    if (!threads->len)
        return false;
    waits_find(context->stacks, threads);
    for (guint i = 0; i < threads->len; i++)
        write_thread(context, threads->pdata[i]);
    hang_blame(context, threads, limit);
    emitter_add_blind_spot(context->emitter, &(BlindSpot){ BLIND_TIMED_OUT });
    return true;
}
