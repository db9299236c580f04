#include "recorder/jit/jit.h"

#include "recorder/jit/code_map.h"
#include "recorder/jit/gdb_objects.h"
#include "recorder/jit/guess.h"
#include "recorder/jit/map_files.h"
#include "recorder/jit/runtimes.h"
#include "recorder/jit/short_name.h"

/* A frame that waits for a file to name its address. */
typedef struct {
    uint64_t address;
    FrameId frame;
} Unnamed;

struct Jit {
    JitProcess process;
    Stacks *stacks;
    CodeMap *map;
    MapFiles *files;
    GdbObjects *objects;
    GHashTable *modules; /* from the module that generates code, or NULL, to that of the code */
    GTree *unnamed;      /* by address */
    Timestamp read_at;   /* whatever was announced before this time has been read */
    const char *advice;
    const char *caused_logs; /* as in JitSwitches */
    bool has_code, has_changed, caused_maps;
};

static void note_replaced(const Code *code, void *data)
{
    Jit *jit = data;

    jit->has_changed |= code->frame.value != 0;
    if (code->object)
        gdb_object_drop_tables(code->object);
}

static void give_name(Jit *jit, FrameId frame, const char *name)
{
    g_autofree char *shortened = short_name(name);

    stacks_name_frame(jit->stacks, frame, shortened);
}

static void name_waiting_frames(Jit *jit, Code *code)
{
    for (GTreeNode *node; (node = g_tree_lower_bound(jit->unnamed, &code->start));) {
        const Unnamed waiting = *(Unnamed *)g_tree_node_value(node);

        if (waiting.address >= code->end)
            break;
        give_name(jit, waiting.frame, code->name);
        code->frame = waiting.frame;
        g_tree_remove(jit->unnamed, &waiting.address);
    }
}

static void add_entry(const CodeEntry *entry, void *data)
{
    Jit *jit = data;
    const Code *moved = entry->name ? NULL : code_map_current(jit->map, entry->moved_from);
    const Code *old = code_map_current(jit->map, entry->start);
    /* Without a time that can be ours, all we know is that it was not there at the last read. */
    const bool is_timed = entry->time && entry->time <= clock_now();
    Code code = { .start = entry->start,
                  .end = entry->end,
                  .since = is_timed ? entry->time : jit->read_at,
                  .name = moved ? moved->name : entry->name };

    if (!code.name)
        return;
    /* A second source tells of the same code. A registered object has unwind tables too. */
    if (old && old->start == code.start && old->end == code.end &&
        g_str_equal(old->name, code.name))
        return;
    name_waiting_frames(jit, &code);
    code_map_add(jit->map, &code);
}

static void read_sources(Jit *jit, bool is_last)
{
    const Timestamp now = clock_now();

    map_files_read(jit->files, is_last);
    gdb_objects_read(jit->objects, jit->read_at);
    jit->read_at = now;
}

Jit *jit_new(const JitProcess *process, Stacks *stacks)
{
    Jit *jit = g_new(Jit, 1);

    *jit = (Jit){ .process = *process,
                  .stacks = stacks,
                  .map = code_map_new(note_replaced, jit),
                  .files = map_files_new(process->pid, process->started, add_entry, jit),
                  .modules = g_hash_table_new(NULL, NULL),
                  .unnamed = g_tree_new_full(compare_addresses, NULL, NULL, g_free) };
    jit->objects = gdb_objects_new(process->memory, process->arch->word_size, jit->map);
    return jit;
}

/* Unlike procfs_is_running(), false already while the kernel takes the process down. */
static bool has_program(pid_t pid)
{
    g_autofree char *program = procfs_read_link(pid, "exe");

    return program;
}

unsigned jit_finish(Jit *jit)
{
    if (g_tree_nnodes(jit->unnamed) > 0)
        read_sources(jit, true);
    /* After an exec, files of these names are the next program's. */
    if (jit->caused_maps && !has_program(jit->process.pid)) {
        map_files_remove(jit->files);
        if (jit->caused_logs)
            map_files_remove_logs(jit->files, jit->caused_logs);
    }
    return (unsigned)g_tree_nnodes(jit->unnamed);
}

void jit_free(Jit *jit)
{
    gdb_objects_free(jit->objects);
    map_files_free(jit->files);
    code_map_free(jit->map);
    g_hash_table_unref(jit->modules);
    g_tree_unref(jit->unnamed);
    g_free(jit);
}

const char *jit_advice(const Jit *jit)
{
    return jit->advice;
}

void jit_note_mapping(Jit *jit, const Mapping *mapping)
{
    jit->has_code = true;
    map_files_note_mapping(jit->files, mapping->path);
}

void jit_note_load(Jit *jit, Module *module, uint64_t bias)
{
    const KnownHost *runtime = jit->process.runtimes
                                   ? known_host_with(TRAIT_OBEYS_JIT_SWITCHES, NULL, module->path)
                                   : NULL;
    const SwitchedBy asker =
        runtime ? runtime_switched_by(runtime, jit->process.runtimes, jit->process.pid)
                : SWITCHED_BY_USER;

    if (asker == SWITCHED_BY_US) {
        jit->caused_maps = true;
        jit->caused_logs = runtime->jit->logs ?: jit->caused_logs;
    } else if (asker == SWITCHED_BY_NOBODY) {
        jit->advice = runtime->jit->advice;
    }
    gdb_objects_note_load(jit->objects, module, bias);
}

void jit_note_unload(Jit *jit, Module *module, uint64_t bias)
{
    gdb_objects_note_unload(jit->objects, module, bias);
}

bool jit_poll(Jit *jit)
{
    if (jit->has_code)
        read_sources(jit, false);

    const bool has_changed = jit->has_changed;

    jit->has_changed = false;
    return has_changed;
}

ImageRule jit_rule(Jit *jit, uint64_t address, bool interrupted)
{
    const Code *code = code_map_current(jit->map, address);

    if (code && code->object) {
        const ImageRule rule = gdb_object_rule(code->object, address);

        if (rule.rule.kind != RULE_UNKNOWN)
            return rule;
    }
    return (ImageRule){ .rule = guess_rule(&jit->process, jit->map, address, interrupted),
                        .base_register = -1 };
}

static FrameId new_frame(Jit *jit, Module *owner, uint64_t address)
{
    Module *module = g_hash_table_lookup(jit->modules, owner);

    if (!module) {
        module = stacks_add_module(jit->stacks, "[jit]", NULL, MODULE_GENERATED, owner);
        g_hash_table_insert(jit->modules, owner, module);
    }
    return stacks_new_frame(jit->stacks, module, address);
}

static FrameId unnamed_frame(Jit *jit, uint64_t address)
{
    Unnamed *unnamed = g_tree_lookup(jit->unnamed, &address);

    if (!unnamed) {
        unnamed = g_new(Unnamed, 1);
        *unnamed = (Unnamed){ .address = address, .frame = new_frame(jit, NULL, address) };
        g_tree_insert(jit->unnamed, &unnamed->address, unnamed);
    }
    return unnamed->frame;
}

FrameId jit_frame(Jit *jit, uint64_t address, Timestamp time)
{
    jit->has_code = true;
    if (time >= jit->read_at)
        read_sources(jit, false);

    Code *code = code_map_find(jit->map, address, time);

    if (!code || (code->object && !gdb_objects_was_listed(jit->objects, code->object, time)))
        return unnamed_frame(jit, address);
    if (!code->frame.value) {
        code->frame =
            new_frame(jit, code->object ? gdb_object_owner(code->object) : NULL, code->start);
        give_name(jit, code->frame, code->name);
    }
    return code->frame;
}
