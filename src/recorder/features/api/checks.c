#include "recorder/features/api/checks.h"

#include <errno.h>

static const char *why_no_check(const RecorderOptions *options)
{
    if (!options->heap)
        return "--no-heap";
    if (options->heap_sample)
        return "--heap-sample";
    return options->plugins && !options->check ? "--plugin" : NULL;
}

void checks_begin(const RecorderOptions *options, Scopes *scopes, Process *process,
                  ControlRequest *request)
{
    const ControlMessage *call = &request->message;
    const char *option = why_no_check(options);
    Thread *thread = process_thread_as_seen(process, (pid_t)call->values[0]);

    if (option)
        control_request_set_reply(
            request, ENOTSUP,
            "a check needs every allocation, and this recording has %s. Drop that", option);
    else if (!scopes_begin_check(scopes, thread, call->text, call->values[1]))
        control_request_set_reply(request, ENOSPC,
                                  "too many regions and checks are open. End some first");
    else
        request->message = (ControlMessage){ 0 };
}

/* The innermost function outside libc: strdup would not say much. */
static char *name_source(const Stacks *stacks, StackId stack)
{
    for (; stack.value; stack = stacks_parent(stacks, stack)) {
        const Frame *frame = stacks_get_frame(stacks, stacks_leaf(stacks, stack));
        const Module *module = frame->module;
        ImageSymbol symbol;

        if (!module || !module->image || module_has(module, TRAIT_SKIPPED_AS_SOURCE))
            continue;
        if (!image_symbol_at(module->image, frame->address, &symbol))
            return g_strdup_printf("%s+%#" G_GINT64_MODIFIER "x", basename(module->path),
                                   frame->address);

        g_autofree char *function = demangle(symbol.name);
        return g_strdup_printf("%s in %s", function, basename(module->path));
    }
    return g_strdup("unknown code");
}

void checks_end(const Stacks *stacks, Scopes *scopes, Process *process, ControlRequest *request)
{
    Thread *thread = process_thread_as_seen(process, (pid_t)request->message.values[0]);
    CheckResult left;

    if (!scopes_end_check(scopes, thread, &left)) {
        control_request_set_reply(request, ESRCH,
                                  "this thread has not called plugprof_check_begin()");
    } else if (left.token != request->message.values[1]) {
        control_request_set_reply(
            request, EIO, "the recorder was held up and allocations were missed. Check again");
    } else if (left.blocks) {
        g_autofree char *source = name_source(stacks, left.largest);

        control_request_set_reply(request, ENOTEMPTY,
                                  "%" G_GUINT64_FORMAT " B in %" G_GUINT64_FORMAT
                                  " block%s left allocated, the most by %s",
                                  left.bytes, left.blocks, left.blocks == 1 ? "" : "s", source);
        request->message.values[0] = left.blocks;
        request->message.values[1] = left.bytes;
    } else {
        request->message = (ControlMessage){ 0 };
    }
}
