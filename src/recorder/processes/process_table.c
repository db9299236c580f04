#include "recorder/processes/process_table.h"

typedef struct {
    Process *process;
    Timestamp stopped_at;
    CrashSite crash;
    bool crashed_in_windows;
    GHashTable *handled_faults; /* signal -> CrashSite; or NULL */
} Entry;

struct ProcessTable {
    ProcessTableOptions options;
    ProcessTableHandlers handlers;
    SpaceContext context;
    GHashTable *entries; /* pid -> Entry */
    GHashTable *keys;    /* key -> Process */
    uint32_t last_key;
    bool host_has_ended; /* its pid may be another's now */
};

static void write_load(ProcessTable *processes, RecordType type, Process *process, const Load *load,
                       Timestamp time)
{
    Emitter *emitter = processes->options.emitter;
    LoadRecord record = { .time = emitter_time(emitter, time), .bias = load->bias };

    if (load->module->is_agent || process->is_service)
        return;
    record.process = emitter_process(emitter, process);
    record.module = emitter_module(emitter, load->module);
    emitter_add(emitter, &(Record){ type, .load = record });
}

/* Takes over `command`, which may be NULL. */
static void set_command(Process *process, char *command)
{
    process->command = command;
    process->is_service |= command && !process->is_host && is_known_service(command);
}

/* The kernel tells of a program's mapping while exec has yet to set the arguments. */
static char *await_command(pid_t pid)
{
    enum { TURNS = 200, PAUSE_US = 500 };
    char *command = procfs_command(pid);

    for (unsigned turn = 0; !command && turn < TURNS && procfs_is_running(pid); turn++) {
        g_usleep(PAUSE_US);
        command = procfs_command(pid);
    }
    return command;
}

static void on_loaded(void *data, Process *process, const Load *load)
{
    ProcessTable *processes = data;

    if (!process->command)
        set_command(process, await_command(process->pid) ?: g_strdup(load->module->path));
    process->has_loaded_plugin |= load->module->role == MODULE_PLUGIN;
    write_load(processes, RECORD_LOAD, process, load, load->time);
    processes->handlers.loaded(processes->handlers.data, process, load);
}

static void on_unloaded(void *data, Process *process, const Load *load, Timestamp time)
{
    /* So that loads and unloads add up, one that came through a fork counts where it is unloaded.
     */
    if (process->is_forked && load->time < process->started)
        write_load(data, RECORD_LOAD, process, load, process->started);
    write_load(data, RECORD_UNLOAD, process, load, time);
}

static void clear_crash(CrashSite *crash)
{
    g_clear_pointer(&crash->thread, thread_unref);
    g_free((char *)crash->dump);
    g_free((char *)crash->unloaded_symbol);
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
    g_clear_pointer(&entry->handled_faults, g_hash_table_unref);
    g_free(entry);
}

ProcessTable *process_table_new(const ProcessTableOptions *options,
                                const ProcessTableHandlers *handlers)
{
    ProcessTable *processes = g_new(ProcessTable, 1);

    *processes = (ProcessTable){
        .options = *options,
        .handlers = *handlers,
        .context = { options->stacks, files_new(options->debug_dirs), options->catalog,
                     options->jit_runtimes, on_loaded, on_unloaded, processes },
        .entries = g_hash_table_new_full(NULL, NULL, NULL, free_entry),
        .keys = g_hash_table_new(NULL, NULL),
    };
    return processes;
}

void process_table_free(ProcessTable *processes)
{
    g_hash_table_unref(processes->entries);
    g_hash_table_unref(processes->keys);
    files_free(processes->context.files);
    g_free(processes);
}

static Entry *find_entry(ProcessTable *processes, pid_t pid)
{
    return g_hash_table_lookup(processes->entries, GINT_TO_POINTER(pid));
}

Process *process_table_find(ProcessTable *processes, pid_t pid)
{
    const Entry *entry = find_entry(processes, pid);

    return entry ? entry->process : NULL;
}

static Process *add_process(ProcessTable *processes, pid_t pid, pid_t parent_pid,
                            const AddressSpace *space, Timestamp time)
{
    Entry *entry = g_new0(Entry, 1);
    Process *process = process_new(pid, MAX(parent_pid, 0), time);

    process->is_host = pid == processes->options.host && !processes->host_has_ended;
    process->space = address_space_new(&processes->context, process, space);
    process_thread(process, pid);
    entry->process = process;
    g_hash_table_insert(processes->entries, GINT_TO_POINTER(pid), entry);
    return process;
}

Process *process_table_get(ProcessTable *processes, pid_t pid, Timestamp time)
{
    Process *process = process_table_find(processes, pid);

    if (!process) {
        process = add_process(processes, pid, (pid_t)procfs_status_number(pid, "PPid"), NULL, time);
        set_command(process, procfs_command(pid));
        if (process->is_host && !process->command)
            process->command = g_strdup(processes->options.host_command);
        address_space_refresh(process->space, time);
    }
    return process;
}

GPtrArray *process_table_running(ProcessTable *processes)
{
    GPtrArray *running = g_ptr_array_new_with_free_func((GDestroyNotify)process_unref);
    GHashTableIter iterator;
    void *value;

    g_hash_table_iter_init(&iterator, processes->entries);
    while (g_hash_table_iter_next(&iterator, NULL, &value))
        if (!((Entry *)value)->process->stopped)
            g_ptr_array_add(running, process_ref(((Entry *)value)->process));
    return running;
}

Process *process_table_forked(ProcessTable *processes, pid_t pid, Process *parent, Timestamp time)
{
    Process *old = process_table_find(processes, pid);

    if (old)
        process_table_end(processes, old, time, ENDING_UNKNOWN, 0);

    Process *child = add_process(processes, pid, parent->pid, parent->space, time);
    child->command = g_strdup(parent->command);
    child->is_forked = true;
    child->is_service = parent->is_service;
    child->has_loaded_plugin = parent->has_loaded_plugin;
    child->only_chosen_threads = parent->only_chosen_threads;
    return child;
}

Process *process_table_executed(ProcessTable *processes, pid_t pid, Timestamp time)
{
    Process *old = process_table_find(processes, pid);
    const pid_t parent_pid = old ? old->parent_pid : (pid_t)procfs_status_number(pid, "PPid");

    if (old)
        process_table_end(processes, old, time, ENDING_EXEC, 0);

    Process *process = add_process(processes, pid, parent_pid, NULL, time);
    if (process->is_host && !old)
        process->command = g_strdup(processes->options.host_command);
    return process;
}

uint32_t process_table_give_key(ProcessTable *processes, Process *process)
{
    if (!process->key) {
        process->key = ++processes->last_key;
        g_hash_table_insert(processes->keys, GUINT_TO_POINTER(process->key), process);
    }
    return process->key;
}

Process *process_table_find_key(ProcessTable *processes, uint32_t key)
{
    return g_hash_table_lookup(processes->keys, GUINT_TO_POINTER(key));
}

void process_table_note_crash(ProcessTable *processes, const CrashSite *crash)
{
    Entry *entry = find_entry(processes, crash->thread->process->pid);

    clear_crash(&entry->crash);
    entry->crash = *crash;
    entry->crashed_in_windows =
        entry->process->space && address_space_runs_windows(entry->process->space);
    entry->crash.dump = g_strdup(crash->dump);
    entry->crash.unloaded_symbol = g_strdup(crash->unloaded_symbol);
    thread_ref(crash->thread);
}

void process_table_withdraw_crash(ProcessTable *processes, const Thread *thread)
{
    Entry *entry = find_entry(processes, thread->process->pid);

    if (entry->crash.thread != thread)
        return;
    clear_crash(&entry->crash);
    entry->crash = (CrashSite){ 0 };
}

const CrashSite *process_table_crash(ProcessTable *processes, const Process *process)
{
    const Entry *entry = find_entry(processes, process->pid);

    return entry->crash.thread ? &entry->crash : NULL;
}

static void free_fault(void *fault)
{
    clear_crash(fault);
    g_free(fault);
}

void process_table_note_handled_fault(ProcessTable *processes, const CrashSite *fault)
{
    Entry *entry = find_entry(processes, fault->thread->process->pid);

    if (!entry->handled_faults)
        entry->handled_faults = g_hash_table_new_full(NULL, NULL, NULL, free_fault);
    thread_ref(fault->thread);
    g_hash_table_insert(entry->handled_faults, GINT_TO_POINTER(fault->signal),
                        g_memdup2(fault, sizeof *fault));
}

const CrashSite *process_table_handled_fault(ProcessTable *processes, const Process *process,
                                             int signal)
{
    GHashTable *faults = find_entry(processes, process->pid)->handled_faults;

    return faults ? g_hash_table_lookup(faults, GINT_TO_POINTER(signal)) : NULL;
}

/* Under a check, a plugin may be to blame. */
static void note_unplaced_crash(Emitter *emitter, const Process *process, unsigned signal)
{
    if (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE)
        emitter_add_blind_spot(emitter,
                               &(BlindSpot){ process->has_loaded_plugin ? BLIND_UNPLACED_BY_PLUGINS
                                                                        : BLIND_UNPLACED_CRASH,
                                             1 });
}

static void stop(ProcessTable *processes, Process *process, Timestamp time, Ending ending)
{
    if (process->stopped)
        return;

    Entry *entry = find_entry(processes, process->pid);
    processes->handlers.stopping(processes->handlers.data, process, ending,
                                 entry->crash.thread ? &entry->crash : NULL);
    process->stopped = true;
    entry->stopped_at = time;
    g_hash_table_remove(processes->keys, GUINT_TO_POINTER(process->key));
    g_hash_table_remove_all(process->threads);

    const char *advice = address_space_jit_advice(process->space);
    if (advice)
        emitter_add_blind_spot(processes->options.emitter,
                               &(BlindSpot){ BLIND_UNASKED_RUNTIME, .message = advice });

    const unsigned unnamed = address_space_free(g_steal_pointer(&process->space));
    if (unnamed)
        emitter_add_blind_spot(processes->options.emitter,
                               &(BlindSpot){ BLIND_UNNAMED_CODE, unnamed });
}

void process_table_stop(ProcessTable *processes, Process *process, Timestamp time)
{
    stop(processes, process, time, ENDING_UNKNOWN);
}

void process_table_end(ProcessTable *processes, Process *process, Timestamp time, Ending ending,
                       unsigned code)
{
    Emitter *emitter = processes->options.emitter;
    const Entry *entry = find_entry(processes, process->pid);
    const CrashSite *crash = &entry->crash;

    /* A process that Wine's debugger ends has the status 0 now and then. */
    const bool hides_crash = entry->crashed_in_windows && ending == ENDING_EXITED && !code;

    /* Only its parent may learn a process's status. */
    if (crash->thread && (ending == ENDING_UNKNOWN || ending == ENDING_RUNNING || hides_crash)) {
        ending = ENDING_SIGNALLED;
        code = (unsigned)crash->signal;
    }
    stop(processes, process, time, ending);
    if (ending == ENDING_SIGNALLED && !crash->thread)
        note_unplaced_crash(emitter, process, code);
    if (process->is_host || crash->thread || emitter_knows_process(emitter, process)) {
        ExitRecord exit = { .time = emitter_time(emitter, entry->stopped_at),
                            .ending = ending,
                            .code = code,
                            .has_address = crash->has_address,
                            .address = crash->address,
                            .dump = crash->dump,
                            .unloaded_symbol = crash->unloaded_symbol,
                            .skipped_exit = process->skipped_exit };

        exit.process = emitter_process(emitter, process);
        exit.thread = emitter_thread(emitter, crash->thread);
        exit.stack = emitter_stack(emitter, crash->stack);
        if (crash->unloaded) {
            exit.unloaded = emitter_module(emitter, crash->unloaded);
            exit.unloaded_time = emitter_time(emitter, crash->unloaded_time);
        }
        emitter_add(emitter, &(Record){ RECORD_EXIT, .exit = exit });
    }
    processes->host_has_ended |= process->is_host && ending != ENDING_EXEC;
    g_hash_table_remove(processes->entries, GINT_TO_POINTER(process->pid));
}

void process_table_end_stopped(ProcessTable *processes, Timestamp time)
{
    g_autoptr(GList) entries = g_hash_table_get_values(processes->entries);

    for (const GList *link = entries; link; link = link->next) {
        const Entry *entry = link->data;

        if (entry->process->stopped && entry->stopped_at < time)
            process_table_end(processes, entry->process, entry->stopped_at, ENDING_UNKNOWN, 0);
    }
}

void process_table_trim_images(ProcessTable *processes)
{
    ImageCache *cache = files_cache(processes->context.files);

    if (!image_cache_may_have_surplus(cache))
        return;

    g_autoptr(GPtrArray) running = process_table_running(processes);
    g_autoptr(GHashTable) loaded = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < running->len; i++)
        for (EACH_LOAD(load, ((Process *)running->pdata[i])->space))
            g_hash_table_add(loaded, load->module->image);

    g_autoptr(GPtrArray) surplus = image_cache_take_surplus(cache, loaded);
    emitter_release_images(processes->options.emitter, surplus);
}

void process_table_restate(ProcessTable *processes)
{
    g_autoptr(GPtrArray) running = process_table_running(processes);

    for (guint i = 0; i < running->len; i++) {
        Process *process = running->pdata[i];

        for (EACH_LOAD(load, process->space))
            if (!process->is_forked || load->time >= process->started)
                write_load(processes, RECORD_LOAD, process, load, load->time);
    }
}
