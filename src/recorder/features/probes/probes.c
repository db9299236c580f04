#include "recorder/features/probes/probes.h"

#include <errno.h>

#include "recorder/features/probes/permission.h"
#include "recorder/features/probes/plan.h"

typedef struct {
    ProbePlan *plan;
    Process *process;
    uint64_t entry; /* the agent's probe_entry() */
} Installation;

struct Probes {
    Emitter *emitter;
    Shared *shared;
    GPtrArray *clients;
    GHashTable *installations; /* Thread -> the Installation that it has under way */
};

static void free_installation(void *installation)
{
    probe_plan_free(((Installation *)installation)->plan);
    g_free(installation);
}

Probes *probes_new(Emitter *emitter, Shared *shared)
{
    Probes *probes = g_new(Probes, 1);

    *probes = (Probes){ emitter, shared, g_ptr_array_new_with_free_func(g_free),
                        g_hash_table_new_full(NULL, NULL, NULL, free_installation) };
    return probes;
}

static void probes_free(void *data)
{
    Probes *probes = data;

    g_hash_table_unref(probes->installations);
    g_ptr_array_unref(probes->clients);
    g_free(probes);
}

void probes_add_client(Probes *probes, const ProbeClient *client)
{
    if (!probes->clients->len)
        permission_init();
    if (!client->is_for_windows && !client->is_for_unix_side)
        shared_add_feature(probes->shared, WIRE_PROBES);
    g_ptr_array_add(probes->clients, g_memdup2(client, sizeof *client));
}

void probes_forbid_patching(Probes *probes)
{
    shared_add_feature(probes->shared, WIRE_NO_PATCH);
}

void probes_choose_again(Load *load)
{
    load->probe_state = PROBES_MORE_WANTED;
}

bool probes_has_probe(const Process *process, uint64_t address)
{
    const ProbeMap *map = address_space_probes(process->space);
    g_autoptr(GPtrArray) found = map ? probe_map_list(map, address, address + 1) : NULL;

    return found && found->len;
}

static ProbePlan *make_plan(Probes *probes, Process *process, Thread *thread, Load *load)
{
    ProbePlan *plan = probe_plan_new(probes->emitter, probes->shared, process, thread, load);

    load->probe_state = PROBES_CHOSEN;
    for (guint i = 0; i < probes->clients->len; i++) {
        const ProbeClient *client = probes->clients->pdata[i];

        shared_beat(probes->shared);
        if ((!load->module->is_agent || client->patches_agent) &&
            (!client->is_for_windows || module_is_pe(load->module)) &&
            (!client->is_for_unix_side || module_has(load->module, TRAIT_WINDOWS_UNIX_SIDE)))
            probe_plan_consult(plan, client);
    }
    return plan;
}

static uint64_t begin_module(Probes *probes, const AgentRequest *request)
{
    Process *process = request->thread->process;
    const GPtrArray *loads = address_space_loads(process->space);

    if (!address_space_probes(process->space))
        address_space_set_probes(process->space,
                                 probe_map_new(address_space_arch(process->space),
                                               request->values[1], request->values[2]));
    for (guint i = 0; i < loads->len; i++) {
        Load *load = loads->pdata[i];

        if (!load->confirmed || load->probe_state == PROBES_CHOSEN)
            continue;

        const Installation installation = { make_plan(probes, process, request->thread, load),
                                            process, request->values[0] };
        if (probe_plan_count(installation.plan)) {
            const ProbeModule module = probe_plan_module(installation.plan);

            memcpy(request->hints, &module, sizeof module);
            g_hash_table_insert(probes->installations, request->thread,
                                g_memdup2(&installation, sizeof installation));
            return probe_plan_count(installation.plan);
        }
        probe_plan_free(installation.plan);
    }
    return 0;
}

static uint64_t send_patches(const Installation *installation, const AgentRequest *request)
{
    const ProbePatch *patches =
        probe_plan_generate(installation->plan, request->values[0], installation->entry);
    const uint64_t first = request->values[1], total = probe_plan_count(installation->plan);

    if (!patches || first >= total)
        return 0;

    const uint64_t count = MIN(total - first, PROBE_PATCHES_PER_ANSWER);
    memcpy(request->hints, patches + first, count * sizeof *patches);
    return count;
}

static const char *describe_failure(uint64_t error)
{
    switch (error) {
    case 0:
        return NULL;
    case ENOMEM:
    case ERANGE:
        return "no memory is free within reach of the module";
    case ENOTCONN:
        return "the host cannot map the recorder's memory";
    case ENOEXEC:
        return "the program is not a 64-bit one that plugprof has started";
    case EBUSY:
        return "something else is changing the module's code";
    default:
        return "the host is forbidden to write code";
    }
}

static bool on_request(void *data, const AgentRequest *request, uint64_t *answer)
{
    Probes *probes = data;
    const Installation *installation = g_hash_table_lookup(probes->installations, request->thread);

    if (request->kind == REQUEST_PROBE_MODULE) {
        *answer = begin_module(probes, request);
    } else if (installation && request->kind == REQUEST_PROBE_PLACE) {
        *answer = probe_plan_find_place(installation->plan, (ProbePlace)request->values[0],
                                        request->values[1]);
    } else if (installation && request->kind == REQUEST_PROBE_PATCHES) {
        *answer = send_patches(installation, request);
    } else if (installation && request->kind == REQUEST_PROBES_DONE) {
        probe_plan_finish(installation->plan, describe_failure(request->values[0]));
        g_hash_table_remove(probes->installations, request->thread);
    } else {
        return false;
    }
    return true;
}

/* Records a blind spot for each probe that a plugin should have had. */
static void note_if_missed(Probes *probes, Process *process, Load *load)
{
    if (probes->clients->len && load->probe_state < PROBES_CHOSEN && load->module->plugin)
        probe_plan_free(make_plan(probes, process, NULL, load));
}

/* The loads that this synchronisation announces are not confirmed yet. */
static void on_synchronised(void *data, Thread *thread, SyncCause cause, const GPtrArray *gone)
{
    (void)cause;
    for (guint i = 0; i < gone->len; i++)
        note_if_missed(data, thread->process, gone->pdata[i]);
    for (EACH_LOAD(load, thread->process->space))
        if (load->confirmed && load->probe_state == PROBES_NEW)
            load->probe_state = PROBES_LATE;
}

static gboolean is_of_process(void *thread, void *installation, void *process)
{
    (void)thread;
    return ((Installation *)installation)->process == process;
}

static void on_stopping(void *data, Process *process, Ending ending)
{
    Probes *probes = data;
    const GPtrArray *loads = address_space_loads(process->space);

    (void)ending;
    g_hash_table_foreach_remove(probes->installations, is_of_process, process);
    for (guint i = 0; process->key && i < loads->len; i++)
        note_if_missed(probes, process, loads->pdata[i]);
}

Observer probes_observer(Probes *probes)
{
    return (Observer){ .request = on_request,
                       .synchronised = on_synchronised,
                       .stopping = on_stopping,
                       .free = probes_free,
                       .data = probes };
}
