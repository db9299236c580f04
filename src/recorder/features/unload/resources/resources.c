#include "recorder/features/unload/resources/resources.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "recorder/features/unload/leaks/growth.h"
#include "recorder/features/unload/origin.h"
#include "recorder/hosts/windows_functions.h"

enum { MAX_ENVIRONMENT = 1 << 16 };

typedef struct {
    ResourceKind kind;
    uint64_t id, pointer, extra;
    const char *text;
    PendingFinding finding; /* only its stack is set until it has been claimed */
    bool is_inherited;      /* through a fork */
    bool is_counted;        /* towards growth */
} Resource;

typedef struct Resources {
    GHashTable *open[RESOURCE_KIND_COUNT];    /* id -> Resource */
    GHashTable *claimed[RESOURCE_KIND_COUNT]; /* the same, where a release withdraws the finding */
    GHashTable *descriptors;                  /* number -> inode, as last compared; or NULL */
    GHashTable *thread_handles; /* a Windows handle -> the serial of the thread that it came with */
} Resources;

static const FindingKind findings[RESOURCE_KIND_COUNT] = {
    [RESOURCE_DESCRIPTOR] = FINDING_DESCRIPTOR,
    [RESOURCE_THREAD] = FINDING_THREAD,
    [RESOURCE_KEY] = FINDING_KEY,
    [RESOURCE_TIMER] = FINDING_TIMER,
    [RESOURCE_SIGNAL] = FINDING_SIGNAL,
    [RESOURCE_ON_EXIT] = FINDING_ON_EXIT,
    [RESOURCE_PUTENV] = FINDING_PUTENV,
    [RESOURCE_JOINABLE] = FINDING_UNJOINED,
    [RESOURCE_STREAM_BUFFER] = FINDING_STREAM_BUFFER,
    [RESOURCE_SIGNAL_STACK] = FINDING_SIGNAL_STACK,
    [RESOURCE_COOKIE_STREAM] = FINDING_COOKIE_STREAM,
    [RESOURCE_KERNEL_HANDLE] = FINDING_KERNEL_HANDLE,
    [RESOURCE_TLS_SLOT] = FINDING_TLS_SLOT,
    [RESOURCE_FLS_SLOT] = FINDING_FLS_SLOT,
    [RESOURCE_CRITICAL_SECTION] = FINDING_CRITICAL_SECTION,
    [RESOURCE_PRIVATE_HEAP] = FINDING_PRIVATE_HEAP,
    [RESOURCE_FILE_VIEW] = FINDING_FILE_VIEW,
    [RESOURCE_VECTORED_HANDLER] = FINDING_VECTORED_HANDLER,
};

static void free_resources(void *resources)
{
    g_clear_pointer(&((Resources *)resources)->descriptors, g_hash_table_unref);
    g_free(resources);
}

static void start_check(ProcessCheck *check)
{
    check->resources = check_own(check, g_new0(Resources, 1), free_resources);
    check->resources->thread_handles = check_new_table(check, NULL);
    for (ResourceKind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
        check->resources->open[kind] = check_new_table(check, g_free);
        check->resources->claimed[kind] = check_new_table(check, g_free);
    }
}

static void copy_resource(void *id, void *value, void *table)
{
    Resource *copy = g_memdup2(value, sizeof *copy);

    copy->text = g_intern_string(copy->text);
    copy->is_inherited = true;
    copy->is_counted = false;
    g_hash_table_insert(table, id, copy);
}

static void inherit(ProcessCheck *child, const ProcessCheck *parent)
{
    for (ResourceKind kind = 0; kind < RESOURCE_KIND_COUNT; kind++)
        if (kind != RESOURCE_THREAD && kind != RESOURCE_JOINABLE && kind != RESOURCE_TIMER &&
            kind != RESOURCE_SIGNAL_STACK)
            g_hash_table_foreach(parent->resources->open[kind], copy_resource,
                                 child->resources->open[kind]);
}

static GrowthKind growth_kind(const Resource *resource)
{
    if (resource->kind == RESOURCE_KERNEL_HANDLE)
        return GROWTH_HANDLES;
    return resource->kind == RESOURCE_DESCRIPTOR ? GROWTH_DESCRIPTORS : GROWTH_THREADS;
}

static void release(ProcessCheck *check, uint64_t kind, uint64_t id)
{
    if (kind >= RESOURCE_KIND_COUNT)
        return;

    const Resource *resource = g_hash_table_lookup(check->resources->open[kind], (void *)id);
    if (resource && resource->is_counted)
        growth_released(check, growth_kind(resource), resource->finding.stack, (Amount){ 1, 0 });
    g_hash_table_remove(check->resources->open[kind], (void *)id);

    /* Windows' C runtime closes all streams at exit, whoever has left them open. */
    const Resource *claimed = g_hash_table_lookup(check->resources->claimed[kind], (void *)id);
    if (claimed && !(check->has_exited && !(claimed->finding.blame.flags & FINDING_AT_EXIT) &&
                     module_has(origin_module(check->context->stacks, claimed->finding.stack),
                                TRAIT_WINDOWS_RUNTIME)))
        g_hash_table_remove(check->resources->claimed[kind], (void *)id);
}

static Resource *running_thread(const ProcessCheck *check, uint64_t serial)
{
    return g_hash_table_lookup(check->resources->open[RESOURCE_THREAD], (void *)serial);
}

/* The function that gave it out, or NULL if it is not one of Windows. */
static const WindowsFunction *windows_function_of(const Resource *resource)
{
    const uint16_t row = (uint16_t)resource->extra;
    const bool is_windows = resource->kind == RESOURCE_THREAD
                                ? resource->id >= WINDOWS_THREAD_SERIAL
                                : resource->kind >= RESOURCE_KERNEL_HANDLE;

    return is_windows && row < windows_function_count ? &windows_functions[row] : NULL;
}

static void note_acquired(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const ResourceNote *acquired = &note->payload.resource;

    if (acquired->kind >= RESOURCE_KIND_COUNT)
        return;

    /* A thread tells of its own handle, and the stack that started the thread is blamed. */
    const Resource *started =
        acquired->kind == RESOURCE_JOINABLE ? running_thread(check, acquired->extra) : NULL;
    Resource resource = { (ResourceKind)acquired->kind,
                          acquired->id,
                          acquired->kind == RESOURCE_CRITICAL_SECTION ? acquired->id
                                                                      : acquired->pointer,
                          acquired->extra,
                          *note->text ? check_text(check, "%s", note->text) : NULL,
                          { .stack = started ? started->finding.stack : note->stack },
                          .is_counted = acquired->kind == RESOURCE_DESCRIPTOR ||
                                        acquired->kind == RESOURCE_KERNEL_HANDLE ||
                                        acquired->kind == RESOURCE_THREAD };
    const WindowsFunction *function = windows_function_of(&resource);

    release(check, resource.kind, resource.id);
    if (function && resource.kind == RESOURCE_THREAD)
        g_hash_table_insert(check->resources->thread_handles, (void *)(resource.extra >> 32),
                            (void *)resource.id);
    if (function && origin_is_system(check->context->stacks, note->stack, function->passed_on_by))
        return;
    if (function)
        resource.finding.stack =
            origin_skip(check->context->stacks, note->stack, TRAIT_WINDOWS_API);
    if (resource.is_counted)
        growth_acquired(check, growth_kind(&resource), thread, resource.finding.stack, 0);
    g_hash_table_insert(check->resources->open[resource.kind], (void *)resource.id,
                        g_memdup2(&resource, sizeof resource));
}

static void note_redirected(ProcessCheck *check, Thread *thread G_GNUC_UNUSED,
                            const AgentNote *note)
{
    Resource *resource = g_hash_table_lookup(check->resources->open[RESOURCE_DESCRIPTOR],
                                             (void *)note->payload.descriptor.number);

    if (resource)
        resource->extra = note->payload.descriptor.inode;
}

static void note_released(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    release(check, note->payload.resource.kind, note->payload.resource.id);
}

static void note_thread_ended(ProcessCheck *check, Thread *thread G_GNUC_UNUSED,
                              const AgentNote *note)
{
    Resource *running = running_thread(check, note->payload.thread.serial);
    Resource *handle = g_hash_table_lookup(check->resources->open[RESOURCE_JOINABLE],
                                           (void *)note->payload.thread.pthread);

    /* It keeps its stack until it is joined. */
    if (running && handle && handle->extra == running->id) {
        handle->is_counted = running->is_counted;
        running->is_counted = false;
    }
    release(check, RESOURCE_THREAD, note->payload.thread.serial);
    release(check, RESOURCE_SIGNAL_STACK, note->payload.thread.pthread);
}

static void note_thread_killed(ProcessCheck *check, Thread *thread G_GNUC_UNUSED,
                               const AgentNote *note)
{
    release(check, RESOURCE_THREAD,
            (uint64_t)g_hash_table_lookup(check->resources->thread_handles,
                                          (void *)note->payload.resource.id));
}

static void on_loaded(ProcessCheck *check, const Load *load)
{
    if (load->module->plugin && check->context->compares_descriptors &&
        !check->resources->descriptors)
        check->resources->descriptors = procfs_descriptors(check->process->pid);
}

static bool confirm_descriptor(ProcessCheck *check, Resource *resource)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", check->waiting, (int)resource->id);
    g_autofree char *target = g_file_read_link(path, NULL);
    struct stat status;

    resource->finding.subject = target ? check_text(check, "%s", target) : NULL;
    resource->finding.detail = resource->text;
    return stat(path, &status) == 0 ? status.st_ino == resource->extra : errno != ENOENT;
}

/* SA_RESETHAND takes a handler away with no call. */
static bool confirm_signal(ProcessCheck *check, Resource *resource)
{
    g_autofree char *status = procfs_read(check->process->pid, "status", NULL);
    const char *line = status ? strstr(status, "\nSigCgt:") : NULL;
    const uint64_t caught = line ? g_ascii_strtoull(strchr(line, ':') + 1, NULL, 16) : UINT64_MAX;

    resource->finding.detail = check_signal_name(check, (int)resource->id);
    return caught & UINT64_C(1) << ((resource->id - 1) % 64);
}

static bool confirm_variable(ProcessCheck *check, Resource *resource)
{
    const int memory = address_space_memory(check->process->space);
    const unsigned word_size = check_word_size(check);
    uint64_t entries = 0, entry = 0;

    resource->finding.subject = resource->text;
    if (!procfs_read_memory(memory, resource->extra, word_size, &entries))
        return true;
    for (unsigned i = 0; i < MAX_ENVIRONMENT; i++)
        if (!procfs_read_memory(memory, entries + (uint64_t)i * word_size, word_size, &entry) ||
            !entry || entry == resource->id)
            break;
    return entry == resource->id;
}

static bool confirm_buffer(ProcessCheck *check, const Resource *resource)
{
    uint64_t buffer = 0;

    procfs_read_memory(address_space_memory(check->process->space), resource->extra,
                       check_word_size(check), &buffer);
    return buffer == resource->pointer;
}

static bool describe_handle(Resource *resource)
{
    const WindowsFunction *function = windows_function_of(resource);

    if (function) {
        resource->finding.subject = function->what;
        resource->finding.kind = function->closer == HANDLE_OF_KEY      ? FINDING_REGISTRY_KEY
                                 : function->closer == HANDLE_OF_SOCKET ? FINDING_WINDOWS_SOCKET
                                                                        : FINDING_KERNEL_HANDLE;
    }
    return function;
}

/* Whether it is really there, and what to call it. */
static bool confirm(ProcessCheck *check, Resource *resource, const LoadInstance *target)
{
    resource->finding.kind = findings[resource->kind];
    if (target && target->load.start <= resource->pointer && resource->pointer < target->load.end)
        resource->finding.subject = check_name_in(check, &target->load, resource->pointer);

    switch (resource->kind) {
    case RESOURCE_DESCRIPTOR:
        return confirm_descriptor(check, resource);
    case RESOURCE_KERNEL_HANDLE:
        return describe_handle(resource);
    case RESOURCE_JOINABLE:
        return !running_thread(check, resource->extra);
    case RESOURCE_SIGNAL:
        return confirm_signal(check, resource);
    case RESOURCE_PUTENV:
        return confirm_variable(check, resource);
    case RESOURCE_STREAM_BUFFER:
        return confirm_buffer(check, resource);
    default:
        return true;
    }
}

/* The unloaded library that it points into. */
static const LoadInstance *find_target(const Unload *unload, const Resource *resource)
{
    const LoadInstance *instance = instances_find_address(unload->instances, resource->pointer);

    if (!instance &&
        (resource->kind == RESOURCE_ON_EXIT || resource->kind == RESOURCE_COOKIE_STREAM))
        instance = instances_find_address(unload->instances, resource->extra);
    return instance;
}

/* A callback uses up nothing, and does harm only when its target is gone. */
static bool is_callback(const Resource *resource)
{
    return resource->kind == RESOURCE_SIGNAL || resource->kind == RESOURCE_ON_EXIT ||
           resource->kind == RESOURCE_PUTENV || resource->kind == RESOURCE_STREAM_BUFFER ||
           resource->kind == RESOURCE_SIGNAL_STACK || resource->kind == RESOURCE_COOKIE_STREAM ||
           resource->kind == RESOURCE_VECTORED_HANDLER;
}

static bool find_blame(const Unload *unload, const Resource *resource, const LoadInstance *target,
                       Blame *blame)
{
    const Origin origin = origin_of(unload, resource->finding.stack);

    if (target && !unload->at_exit) {
        *blame = instance_blame(target, unload->time);
        blame->flags = FINDING_DANGLES;
        return true;
    }
    if (is_callback(resource) ||
        !(origin == ORIGIN_OWN || (origin == ORIGIN_ON_BEHALF && !unload->at_exit)))
        return false;
    *blame = origin_blame(unload, resource->finding.stack);
    return true;
}

/* The harm of a callback, or of a thread in unmapped code, is done whatever happens later. A lock
 * that is later deleted at an unmapped one's address is another lock. */
static bool can_be_withdrawn(const Resource *resource)
{
    if (resource->kind == RESOURCE_CRITICAL_SECTION)
        return !(resource->finding.blame.flags & FINDING_DANGLES);
    return resource->kind == RESOURCE_THREAD
               ? resource->finding.blame.flags & (FINDING_ON_BEHALF | FINDING_AT_EXIT)
               : !is_callback(resource);
}

static gboolean claim(void *id, void *value, void *data)
{
    const Unload *unload = data;
    ProcessCheck *check = unload->check;
    Resource *resource = value;
    const LoadInstance *target = find_target(unload, resource);

    if ((resource->is_inherited && unload->at_exit) ||
        !find_blame(unload, resource, target, &resource->finding.blame))
        return false;
    if ((unload->at_exit && resource->is_counted &&
         growth_is_reported(unload, growth_kind(resource), resource->finding.stack)) ||
        !confirm(check, resource, target))
        return true;
    resource->finding.count = 1;
    if (can_be_withdrawn(resource))
        g_hash_table_insert(check->resources->claimed[resource->kind], id,
                            g_memdup2(resource, sizeof *resource));
    else
        check_write_finding(check, &resource->finding);
    return true;
}

bool resources_take_thread(const Unload *unload, uint64_t serial, StackId *started)
{
    Resource *thread =
        g_hash_table_lookup(unload->check->resources->open[RESOURCE_THREAD], (void *)serial);

    *started = (StackId){ 0 };
    if (!thread)
        return true;
    if (find_target(unload, thread) || origin_of(unload, thread->finding.stack) == ORIGIN_OWN)
        return false;
    *started = thread->finding.stack;
    thread->finding.stack = (StackId){ 0 };
    return true;
}

static void claim_if_unseen(void *number, void *inode, void *data)
{
    const Unload *unload = data;
    ProcessCheck *check = unload->check;
    const Resources *resources = check->resources;
    Resource resource = { RESOURCE_DESCRIPTOR, (uint64_t)number, .extra = (uint64_t)inode };

    if (resource.id <= STDERR_FILENO ||
        g_hash_table_lookup(check->resources->descriptors, number) == inode ||
        g_hash_table_contains(resources->open[RESOURCE_DESCRIPTOR], number) ||
        !confirm_descriptor(check, &resource))
        return;
    resource.finding.kind = FINDING_DESCRIPTOR;
    resource.finding.count = 1;
    resource.finding.blame = instance_blame(unload->instances->pdata[0], unload->time);
    resource.finding.blame.flags = FINDING_UNSURE;
    g_hash_table_insert(resources->claimed[RESOURCE_DESCRIPTOR], number,
                        g_memdup2(&resource, sizeof resource));
}

/* Finds the descriptors that no hook saw being opened. */
static void compare_descriptors(const Unload *unload)
{
    ProcessCheck *check = unload->check;
    GHashTable *now = procfs_descriptors(check->waiting);

    g_hash_table_foreach(now, claim_if_unseen, (void *)unload);
    g_hash_table_unref(check->resources->descriptors);
    check->resources->descriptors = now;
}

static void claim_all(const Unload *unload)
{
    if (unload->check->resources->descriptors && !unload->at_exit)
        compare_descriptors(unload);
    for (ResourceKind kind = 0; kind < RESOURCE_KIND_COUNT; kind++)
        g_hash_table_foreach_remove(unload->check->resources->open[kind], claim, (void *)unload);
}

static void write_claimed(ProcessCheck *check)
{
    const Resource *resource;

    for (ResourceKind kind = 0; kind < RESOURCE_KIND_COUNT; kind++)
        FOR_EACH_VALUE(resource, check->resources->claimed[kind])
            check_write_finding(check, &resource->finding);
}

const CheckHandlers resources_check = {
    .start = start_check,
    .inherit = inherit,
    .note[NOTE_ACQUIRED] = note_acquired,
    .note[NOTE_RELEASED] = note_released,
    .note[NOTE_REDIRECTED] = note_redirected,
    .note[NOTE_THREAD_ENDED] = note_thread_ended,
    .note[NOTE_THREAD_KILLED] = note_thread_killed,
    .loaded = on_loaded,
    .claim = claim_all,
    .stopped = write_claimed,
};
