#include "recorder/features/unload/resources.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "recorder/features/unload/origin.h"

enum { MAX_ENVIRONMENT = 1 << 16 };

typedef struct {
    ResourceKind kind;
    uint64_t id, pointer, fact;
    const char *text;
    Observation finding; /* only its stack is set until it has been claimed */
} Resource;

struct Resources {
    GHashTable *open[RESOURCE_KIND_COUNT];    /* id -> Resource */
    GHashTable *claimed[RESOURCE_KIND_COUNT]; /* the same, where a release withdraws the finding */
};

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
};

Resources *resources_new(void)
{
    Resources *resources = g_new(Resources, 1);

    for (ResourceKind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
        resources->open[kind] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        resources->claimed[kind] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    }
    return resources;
}

void resources_free(Resources *resources)
{
    for (ResourceKind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
        g_hash_table_unref(resources->open[kind]);
        g_hash_table_unref(resources->claimed[kind]);
    }
    g_free(resources);
}

void resources_note_released(Audit *audit, uint64_t kind, uint64_t id)
{
    if (kind < RESOURCE_KIND_COUNT) {
        g_hash_table_remove(audit->resources->open[kind], (void *)id);
        g_hash_table_remove(audit->resources->claimed[kind], (void *)id);
    }
}

static const Resource *running_thread(const Audit *audit, uint64_t serial)
{
    return g_hash_table_lookup(audit->resources->open[RESOURCE_THREAD], (void *)serial);
}

void resources_note_acquired(Audit *audit, const AgentNote *note)
{
    if (note->values[0] >= RESOURCE_KIND_COUNT)
        return;

    /* A thread tells of its own handle, which the stack that started it answers for. */
    const Resource *thread =
        note->values[0] == RESOURCE_JOINABLE ? running_thread(audit, note->values[3]) : NULL;
    const Resource resource = { (ResourceKind)note->values[0],
                                note->values[1],
                                note->values[2],
                                note->values[3],
                                *note->text ? audit_keep(audit, "%s", note->text) : NULL,
                                { .stack = thread ? thread->finding.stack : note->stack } };
    resources_note_released(audit, resource.kind, resource.id);
    g_hash_table_insert(audit->resources->open[resource.kind], (void *)resource.id,
                        g_memdup2(&resource, sizeof resource));
}

void resources_note_redirected(Audit *audit, uint64_t descriptor, uint64_t inode)
{
    Resource *resource =
        g_hash_table_lookup(audit->resources->open[RESOURCE_DESCRIPTOR], (void *)descriptor);

    if (resource)
        resource->fact = inode;
}

static bool confirm_descriptor(Audit *audit, Resource *resource)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", audit->waiting, (int)resource->id);
    g_autofree char *target = g_file_read_link(path, NULL);
    struct stat status;

    resource->finding.subject = target ? audit_keep(audit, "%s", target) : NULL;
    resource->finding.detail = resource->text;
    return stat(path, &status) == 0 ? status.st_ino == resource->fact : errno != ENOENT;
}

/* SA_RESETHAND takes a handler away with no call. */
static bool confirm_signal(Audit *audit, Resource *resource)
{
    g_autofree char *status = procfs_read(audit->process->pid, "status", NULL);
    const char *line = status ? strstr(status, "\nSigCgt:") : NULL;
    const uint64_t caught = line ? g_ascii_strtoull(strchr(line, ':') + 1, NULL, 16) : UINT64_MAX;
    const char *name = sigabbrev_np((int)resource->id);

    resource->finding.detail =
        name ? audit_keep(audit, "SIG%s", name) : audit_keep(audit, "signal %d", (int)resource->id);
    return caught & UINT64_C(1) << ((resource->id - 1) % 64);
}

static bool confirm_variable(Audit *audit, Resource *resource)
{
    const int memory = address_space_memory(audit->process->space);
    const unsigned word_size = audit_word_size(audit);
    uint64_t entries = 0, entry = 0;

    resource->finding.subject = resource->text;
    if (!procfs_read_memory(memory, resource->fact, word_size, &entries))
        return true;
    for (unsigned i = 0; i < MAX_ENVIRONMENT; i++)
        if (!procfs_read_memory(memory, entries + (uint64_t)i * word_size, word_size, &entry) ||
            !entry || entry == resource->id)
            break;
    return entry == resource->id;
}

static bool confirm_buffer(Audit *audit, const Resource *resource)
{
    uint64_t buffer = 0;

    procfs_read_memory(address_space_memory(audit->process->space), resource->fact,
                       audit_word_size(audit), &buffer);
    return buffer == resource->pointer;
}

/* Whether it is really there, and what to call it. */
static bool confirm(Audit *audit, Resource *resource, const Stay *target)
{
    if (target && target->load.start <= resource->pointer && resource->pointer < target->load.end)
        resource->finding.subject =
            audit_name(audit, target->load.module, resource->pointer - target->load.bias);

    switch (resource->kind) {
    case RESOURCE_DESCRIPTOR:
        return confirm_descriptor(audit, resource);
    case RESOURCE_JOINABLE:
        return !running_thread(audit, resource->fact);
    case RESOURCE_SIGNAL:
        return confirm_signal(audit, resource);
    case RESOURCE_PUTENV:
        return confirm_variable(audit, resource);
    case RESOURCE_STREAM_BUFFER:
        return confirm_buffer(audit, resource);
    default:
        return true;
    }
}

/* The departing library that it points into. */
static const Stay *find_target(const Departure *departure, const Resource *resource)
{
    const Stay *stay = stays_find_address(departure->stays, resource->pointer);

    if (!stay && (resource->kind == RESOURCE_ON_EXIT || resource->kind == RESOURCE_COOKIE_STREAM))
        stay = stays_find_address(departure->stays, resource->fact);
    return stay && stay->load.module->selected ? stay : NULL;
}

/* A callback uses up nothing, and does harm only when its target is gone. */
static bool is_callback(const Resource *resource)
{
    return resource->kind >= RESOURCE_SIGNAL;
}

static bool find_charge(const Departure *departure, const Resource *resource, const Stay *target,
                        Charge *charge)
{
    const Origin origin = origin_of(departure, resource->finding.stack);

    if (target && !departure->at_exit) {
        *charge = stay_charge(target, departure->time);
        charge->flags = FINDING_DANGLES;
        return true;
    }
    if (is_callback(resource) ||
        !(origin == ORIGIN_OWN || (origin == ORIGIN_ON_BEHALF && !departure->at_exit)))
        return false;
    *charge = origin_charge(departure, resource->finding.stack);
    return true;
}

/* The harm of a callback, or of a thread in unmapped code, is done whatever happens later. */
static bool can_be_withdrawn(const Resource *resource)
{
    return resource->kind == RESOURCE_THREAD
               ? resource->finding.charge.flags & (FINDING_ON_BEHALF | FINDING_AT_EXIT)
               : !is_callback(resource);
}

static gboolean claim(void *id, void *value, void *data)
{
    const Departure *departure = data;
    Audit *audit = departure->audit;
    Resource *resource = value;
    const Stay *target = find_target(departure, resource);

    if (!find_charge(departure, resource, target, &resource->finding.charge))
        return false;
    if (!confirm(audit, resource, target))
        return true;
    resource->finding.kind = findings[resource->kind];
    resource->finding.count = 1;
    if (can_be_withdrawn(resource))
        g_hash_table_insert(audit->resources->claimed[resource->kind], id,
                            g_memdup2(resource, sizeof *resource));
    else
        audit_write(audit, &resource->finding);
    return true;
}

void resources_claim(const Departure *departure)
{
    for (ResourceKind kind = 0; kind < RESOURCE_KIND_COUNT; kind++)
        g_hash_table_foreach_remove(departure->audit->resources->open[kind], claim,
                                    (void *)departure);
}

static void write_resource(void *id, void *resource, void *audit)
{
    (void)id;
    audit_write(audit, &((const Resource *)resource)->finding);
}

void resources_write(Audit *audit)
{
    for (ResourceKind kind = 0; kind < RESOURCE_KIND_COUNT; kind++)
        g_hash_table_foreach(audit->resources->claimed[kind], write_resource, audit);
}
