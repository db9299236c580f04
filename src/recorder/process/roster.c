#include "recorder/process/roster.h"

typedef struct {
    Process *process;
    Timestamp stopped_at;
    CrashSite crash;
} Entry;

struct Roster {
    RosterOptions options;
    RosterHandlers handlers;
    SpaceContext context;
    GHashTable *entries; /* pid -> Entry */
    GHashTable *keys;    /* key -> Process */
    uint32_t last_key;
    bool host_has_ended; /* its pid may be another's now */
};

static void write_load(Roster *roster, RecordType type, Process *process, const Load *load,
                       Timestamp time)
{
    Journal *journal = roster->options.journal;
    LoadRecord record = { .time = journal_time(journal, time), .bias = load->bias };

    if (load->module->is_agent)
        return;
    record.process = journal_process(journal, process);
    record.module = journal_module(journal, load->module);
    journal_add(journal, &(Record){ type, .load = record });
}

static void on_loaded(void *data, Process *process, const Load *load)
{
    Roster *roster = data;

    if (!process->command)
        process->command = procfs_command(process->pid) ?: g_strdup(load->module->path);
    write_load(roster, RECORD_LOAD, process, load, load->time);
    roster->handlers.loaded(roster->handlers.data, process, load);
}

static void on_unloaded(void *data, Process *process, const Load *load, Timestamp time)
{
    write_load(data, RECORD_UNLOAD, process, load, time);
}

static void clear_crash(CrashSite *crash)
{
    g_clear_pointer(&crash->thread, thread_unref);
    g_free((char *)crash->dump);
}

static void free_entry(void *data)
{
    Entry *entry = data;
    Process *process = entry->process;

    if (process->space)
        address_space_free(g_steal_pointer(&process->space));
    process_drop_threads(process);
    process_unref(process);
    clear_crash(&entry->crash);
    g_free(entry);
}

Roster *roster_new(const RosterOptions *options, const RosterHandlers *handlers)
{
    Roster *roster = g_new(Roster, 1);

    *roster = (Roster){
        .options = *options,
        .handlers = *handlers,
        .context = { options->stacks, files_new(options->debug_dirs), options->catalog,
                     options->remove_jit_files, on_loaded, on_unloaded, roster },
        .entries = g_hash_table_new_full(NULL, NULL, NULL, free_entry),
        .keys = g_hash_table_new(NULL, NULL),
    };
    return roster;
}

void roster_free(Roster *roster)
{
    g_hash_table_unref(roster->entries);
    g_hash_table_unref(roster->keys);
    files_free(roster->context.files);
    g_free(roster);
}

static Entry *find_entry(Roster *roster, pid_t pid)
{
    return g_hash_table_lookup(roster->entries, GINT_TO_POINTER(pid));
}

Process *roster_find(Roster *roster, pid_t pid)
{
    const Entry *entry = find_entry(roster, pid);

    return entry ? entry->process : NULL;
}

static Process *add_process(Roster *roster, pid_t pid, pid_t parent_pid, const AddressSpace *space,
                            Timestamp time)
{
    Entry *entry = g_new0(Entry, 1);
    Process *process = process_new(pid, MAX(parent_pid, 0), time);

    process->is_host = pid == roster->options.host && !roster->host_has_ended;
    process->space = address_space_new(&roster->context, process, space);
    process_thread(process, pid);
    entry->process = process;
    g_hash_table_insert(roster->entries, GINT_TO_POINTER(pid), entry);
    return process;
}

Process *roster_get(Roster *roster, pid_t pid, Timestamp time)
{
    Process *process = roster_find(roster, pid);

    if (!process) {
        process = add_process(roster, pid, (pid_t)procfs_status_number(pid, "PPid"), NULL, time);
        process->command = procfs_command(pid);
        if (process->is_host && !process->command)
            process->command = g_strdup(roster->options.host_command);
        address_space_refresh(process->space, time);
    }
    return process;
}

GPtrArray *roster_running(Roster *roster)
{
    GPtrArray *running = g_ptr_array_new_with_free_func((GDestroyNotify)process_unref);
    GHashTableIter iterator;
    void *value;

    g_hash_table_iter_init(&iterator, roster->entries);
    while (g_hash_table_iter_next(&iterator, NULL, &value))
        if (!((Entry *)value)->process->stopped)
            g_ptr_array_add(running, process_ref(((Entry *)value)->process));
    return running;
}

Process *roster_forked(Roster *roster, pid_t pid, Process *parent, Timestamp time)
{
    Process *old = roster_find(roster, pid);

    if (old)
        roster_end(roster, old, time, ENDING_UNKNOWN, 0);

    Process *child = add_process(roster, pid, parent->pid, parent->space, time);
    child->command = g_strdup(parent->command);
    child->is_forked = true;
    child->only_chosen_threads = parent->only_chosen_threads;
    return child;
}

Process *roster_executed(Roster *roster, pid_t pid, Timestamp time)
{
    Process *old = roster_find(roster, pid);
    const pid_t parent_pid = old ? old->parent_pid : (pid_t)procfs_status_number(pid, "PPid");

    if (old)
        roster_end(roster, old, time, ENDING_EXEC, 0);

    Process *process = add_process(roster, pid, parent_pid, NULL, time);
    if (process->is_host && !old)
        process->command = g_strdup(roster->options.host_command);
    return process;
}

uint32_t roster_give_key(Roster *roster, Process *process)
{
    if (!process->key) {
        process->key = ++roster->last_key;
        g_hash_table_insert(roster->keys, GUINT_TO_POINTER(process->key), process);
    }
    return process->key;
}

Process *roster_find_key(Roster *roster, uint32_t key)
{
    return g_hash_table_lookup(roster->keys, GUINT_TO_POINTER(key));
}

void roster_note_crash(Roster *roster, const CrashSite *crash)
{
    Entry *entry = find_entry(roster, crash->thread->process->pid);

    clear_crash(&entry->crash);
    entry->crash = *crash;
    entry->crash.dump = g_strdup(crash->dump);
    thread_ref(crash->thread);
}

static void stop(Roster *roster, Process *process, Timestamp time, Ending ending)
{
    if (process->stopped)
        return;
    roster->handlers.stopping(roster->handlers.data, process, ending);
    process->stopped = true;
    find_entry(roster, process->pid)->stopped_at = time;
    g_hash_table_remove(roster->keys, GUINT_TO_POINTER(process->key));
    g_hash_table_remove_all(process->threads);

    const unsigned unnamed = address_space_free(g_steal_pointer(&process->space));
    if (unnamed)
        journal_blind_spot(roster->options.journal,
                           &(BlindSpotRecord){ "unnamed_code",
                                               "places in generated code have no name: the runtime "
                                               "wrote none for them to a perf map or jitdump",
                                               unnamed, FEATURE_CPU });
}

void roster_stop(Roster *roster, Process *process, Timestamp time)
{
    stop(roster, process, time, ENDING_UNKNOWN);
}

void roster_end(Roster *roster, Process *process, Timestamp time, Ending ending, unsigned code)
{
    Journal *journal = roster->options.journal;
    const Entry *entry = find_entry(roster, process->pid);
    const CrashSite *crash = &entry->crash;

    stop(roster, process, time, ending);
    if (process->is_host || crash->thread || journal_knows_process(journal, process)) {
        ExitRecord exit = { .time = journal_time(journal, entry->stopped_at),
                            .ending = ending,
                            .code = code,
                            .has_address = crash->has_address,
                            .address = crash->address,
                            .dump = crash->dump };

        exit.process = journal_process(journal, process);
        exit.thread = journal_thread(journal, crash->thread);
        exit.stack = journal_stack(journal, crash->stack);
        journal_add(journal, &(Record){ RECORD_EXIT, .exit = exit });
    }
    roster->host_has_ended |= process->is_host && ending != ENDING_EXEC;
    g_hash_table_remove(roster->entries, GINT_TO_POINTER(process->pid));
}

void roster_end_stopped(Roster *roster, Timestamp time)
{
    g_autoptr(GList) entries = g_hash_table_get_values(roster->entries);

    for (const GList *link = entries; link; link = link->next) {
        const Entry *entry = link->data;

        if (entry->process->stopped && entry->stopped_at < time)
            roster_end(roster, entry->process, entry->stopped_at, ENDING_UNKNOWN, 0);
    }
}

void roster_restate(Roster *roster)
{
    g_autoptr(GPtrArray) running = roster_running(roster);

    for (guint i = 0; i < running->len; i++) {
        Process *process = running->pdata[i];
        const GPtrArray *loads = address_space_loads(process->space);

        for (guint j = 0; j < loads->len; j++) {
            const Load *load = loads->pdata[j];

            if (!process->is_forked || load->time >= process->started)
                write_load(roster, RECORD_LOAD, process, load, load->time);
        }
    }
}
