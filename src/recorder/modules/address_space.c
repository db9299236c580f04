#include "recorder/modules/address_space.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/native.h"
#include "recorder/jit/jit.h"
#include "recorder/modules/classifier.h"

enum { NOT_OPENED = -2, RECENT_FRAMES = 1 << 13, UNLOADS_KEPT = 512 };

/* Stacks come back to the same few thousand addresses, so most need no search. */
typedef struct {
    uint64_t address;
    FrameId frame;
} RecentFrame;

struct AddressSpace {
    const SpaceContext *context;
    Process *process;
    int memory;
    Layout *layout;
    GArray *unloaded;    /* UnloadedLoad, the latest last */
    RecentFrame *recent; /* of modules, not of generated code; or NULL */
    Classifier *classifier;
    ProbeMap *probes; /* or NULL */
    Jit *jit;         /* from the first generated code on */
};

AddressSpace *address_space_new(const SpaceContext *context, Process *process,
                                const AddressSpace *parent)
{
    AddressSpace *space = g_new(AddressSpace, 1);

    *space = (AddressSpace){
        .context = context,
        .process = process,
        .memory = NOT_OPENED,
        .layout = parent ? layout_copy(parent->layout) : layout_new(),
        .unloaded = parent ? g_array_copy(parent->unloaded)
                           : g_array_new(false, false, sizeof(UnloadedLoad)),
        .classifier = parent ? classifier_copy(parent->classifier) : classifier_new(),
        .probes = parent && parent->probes ? probe_map_copy(parent->probes) : NULL,
    };
    return space;
}

unsigned address_space_free(AddressSpace *space)
{
    const unsigned unnamed = space->jit ? jit_finish(space->jit) : 0;

    g_clear_pointer(&space->jit, jit_free);
    if (space->memory >= 0)
        close(space->memory);
    g_free(space->recent);
    layout_free(space->layout);
    g_array_unref(space->unloaded);
    classifier_free(space->classifier);
    g_clear_pointer(&space->probes, probe_map_free);
    g_free(space);
    return unnamed;
}

const char *address_space_jit_advice(const AddressSpace *space)
{
    return space->jit ? jit_advice(space->jit) : NULL;
}

int address_space_memory(AddressSpace *space)
{
    if (space->memory == NOT_OPENED)
        space->memory = procfs_open_memory(space->process->pid);
    return space->memory;
}

void address_space_set_memory(AddressSpace *space, int memory)
{
    if (space->memory >= 0 && dup3(memory, space->memory, O_CLOEXEC) >= 0)
        close(memory); /* others have borrowed the old number */
    else
        space->memory = memory;
}

const Arch *address_space_arch(const AddressSpace *space)
{
    const GPtrArray *loads = layout_loads(space->layout);
    const Load *program = loads->len ? loads->pdata[0] : NULL;

    return program ? image_facts(program->module->image)->arch : arch_native();
}

static Jit *get_jit(AddressSpace *space)
{
    if (space->jit)
        return space->jit;

    const JitProcess process = {
        .pid = space->process->pid,
        .memory = address_space_memory(space),
        .arch = address_space_arch(space),
        .started = space->process->started,
        .runtimes = space->context->jit_runtimes,
    };

    space->jit = jit_new(&process, space->context->stacks);
    for (EACH_LOAD(load, space))
        jit_note_load(space->jit, load->module, load->bias);
    return space->jit;
}

Load *address_space_load_at(AddressSpace *space, uint64_t address)
{
    const Extent *extent = layout_find(space->layout, address);

    return extent ? extent->load : NULL;
}

const GPtrArray *address_space_loads(const AddressSpace *space)
{
    return layout_loads(space->layout);
}

const UnloadedLoad *address_space_unloaded_at(AddressSpace *space, uint64_t address)
{
    for (guint i = space->unloaded->len; i-- > 0;) {
        const UnloadedLoad *old = &g_array_index(space->unloaded, UnloadedLoad, i);

        if (address >= old->load.start && address < old->load.end)
            return layout_find(space->layout, address) ? NULL : old;
    }
    return NULL;
}

FrameId address_space_unloaded_frame(AddressSpace *space, uint64_t address, ImageRule *rule)
{
    const UnloadedLoad *old = address_space_unloaded_at(space, address);

    if (!old || !load_has_code_within(&old->load, address, address + 1))
        return (FrameId){ 0 };

    const FrameId frame =
        stacks_frame(space->context->stacks, old->load.module, address - old->load.bias);
    *rule = catalog_rule(space->context->catalog, frame);
    return frame;
}

static void remember_unload(AddressSpace *space, const Load *load, Timestamp time)
{
    for (guint i = space->unloaded->len; i-- > 0;) {
        const Load *old = &g_array_index(space->unloaded, UnloadedLoad, i).load;

        if (old->start >= load->start && old->end <= load->end)
            g_array_remove_index(space->unloaded, i);
    }
    if (space->unloaded->len == UNLOADS_KEPT)
        g_array_remove_index(space->unloaded, 0);
    g_array_append_vals(space->unloaded, &(UnloadedLoad){ *load, time }, 1);
}

void address_space_unload(AddressSpace *space, Load *load, Timestamp time)
{
    remember_unload(space, load, time);
    space->context->unloaded(space->context->data, space->process, load, time);
    if (space->jit)
        jit_note_unload(space->jit, load->module, load->bias);
    if (space->probes)
        probe_map_note_unload(space->probes, load->start, load->end);
    classifier_note_unload(space->classifier, load->module);
    g_clear_pointer(&space->recent, g_free);
    layout_remove_load(space->layout, load);
}

static void unload_range(AddressSpace *space, uint64_t start, uint64_t end, Timestamp time)
{
    for (Load *load; (load = layout_first_load_within(space->layout, start, end));)
        address_space_unload(space, load, time);
}

static MappedFile open_file(AddressSpace *space, const Mapping *mapping)
{
    return files_open(space->context->files, space->process->pid, address_space_memory(space),
                      mapping, classifier_runs_windows(space->classifier));
}

/* Whether a mapping is only a part of a load that we know, told again or made executable. */
static bool is_part_of_load(AddressSpace *space, const Mapping *mapping)
{
    const Load *load = address_space_load_at(space, mapping->start);

    if (space->probes && probe_map_has_stubs_at(space->probes, mapping->start) &&
        probe_map_has_stubs_at(space->probes, mapping->end - 1))
        return true;
    if (!load || mapping->end > load->end)
        return false;
    if (mapping->inode == load->inode && load->confirmed)
        return true;
    if (!mapping->inode)
        return load->confirmed || !load_has_code_within(load, mapping->start, mapping->end);
    return false;
}

/* Whether a file's mapping tells of a load that we know, and not of one that has replaced it. */
static bool is_known(AddressSpace *space, const Mapping *mapping, const MappedFile *file)
{
    const Load *old = address_space_load_at(space, mapping->start);

    return old && old->inode == mapping->inode &&
           (file->from_memory || old->module->image == file->image) &&
           (old->bias == file->bias || !load_has_code_within(old, mapping->start, mapping->end));
}

static bool is_loaded(const AddressSpace *space, const Image *image)
{
    for (EACH_LOAD(load, space))
        if (load->module->image == image)
            return true;
    return false;
}

/* The loader reserves the space between a library's segments, but the kernel leaves that of the
 * loader itself free. The vDSO or a small library can lie there. */
static void find_gap(Load *load, const ImageFacts *facts)
{
    for (unsigned i = 1; i < facts->segment_count; i++) {
        const ImageSegment *below = &facts->segments[i - 1];
        const uint64_t start = page_ceil(load->bias + below->address + below->size);
        const uint64_t end = page_floor(load->bias + facts->segments[i].address);

        if (load->start < start && start < end && end < load->end &&
            end - start > load->gap_end - load->gap_start) {
            load->gap_start = start;
            load->gap_end = end;
        }
    }
}

static void add_load(AddressSpace *space, const Mapping *mapping, const MappedFile *file,
                     Timestamp time)
{
    /* V8 maps a piece of its own file a second time. What lies around that is not the file's. */
    const bool is_excerpt = file->starts_within_segment && is_loaded(space, file->image);
    g_autofree char *path = mapping_plain_path(mapping);
    Load load = { .bias = file->bias,
                  .start = is_excerpt ? mapping->start : file->start,
                  .end = is_excerpt ? mapping->end : file->end,
                  .inode = mapping->inode,
                  .time = time,
                  .file_error = file->error };

    if (known_host_with(TRAIT_LOADER, file->image, path))
        find_gap(&load, image_facts(file->image));
    unload_range(space, load.start, load.gap_start ?: load.end, time);
    if (load.gap_end)
        unload_range(space, load.gap_end, load.end, time);

    const Classification classification =
        classifier_classify(space->classifier, space->process->pid, file->image, path);
    load.module = catalog_module(space->context->catalog, file->image, path, classification.role,
                                 classification.owner);

    const Load *added = layout_add_load(space->layout, &load);
    classifier_note_load(space->classifier, load.module);
    if (space->jit)
        jit_note_load(space->jit, load.module, load.bias);
    else if (module_has(load.module, TRAIT_OBEYS_JIT_SWITCHES))
        get_jit(space); /* its map files are to be removed, even if we never read them */
    space->context->loaded(space->context->data, space->process, added);
}

/* Not on a stack, nor in the kernel's own pages, such as [vsyscall]. */
static bool may_be_generated(const Mapping *mapping)
{
    return mapping->path[0] != '[' || g_str_has_prefix(mapping->path, "[anon") ||
           g_str_equal(mapping->path, "[heap]");
}

static void map_file(AddressSpace *space, const Mapping *mapping, MappedFile file, Timestamp time)
{
    if (file.image) {
        if (!is_known(space, mapping, &file))
            add_load(space, mapping, &file, time);
    } else if (may_be_generated(mapping)) {
        unload_range(space, mapping->start, mapping->end, time);
        layout_add_generated(space->layout, mapping->start, mapping->end);
        jit_note_mapping(get_jit(space), mapping);
    }
}

Load *address_space_map_image(AddressSpace *space, uint64_t base, Timestamp time)
{
    const int memory = address_space_memory(space);
    g_autoptr(GArray) mappings =
        memory_has_pe_header(memory, base) ? procfs_mappings(space->process->pid) : NULL;
    const Mapping *header = mappings ? mappings_find_pe_header(mappings, memory, base) : NULL;
    const MappedFile file =
        header && header->start == base ? open_file(space, header) : (MappedFile){ NULL };

    if (!file.image)
        return NULL;
    map_file(space, header, file, time);
    return address_space_load_at(space, base);
}

/* Linkers put the code first, so it starts within one unit of alignment from the header. */
static bool map_copied_section(AddressSpace *space, const Mapping *mapping, Timestamp time)
{
    if (mapping->inode || !classifier_runs_windows(space->classifier))
        return false;

    const Load *load = address_space_load_at(space, mapping->start);
    const uint64_t nearest = mapping->start - mapping->start % PE_ALIGNMENT;
    const bool is_first = !load || memory_has_pe_header(address_space_memory(space), nearest);

    load = address_space_map_image(space, is_first ? nearest : load->start, time);
    return load && mapping->start < load->end;
}

void address_space_map(AddressSpace *space, const Mapping *mapping, Timestamp time)
{
    if (mapping->start < mapping->end && !is_part_of_load(space, mapping) &&
        !map_copied_section(space, mapping, time))
        map_file(space, mapping, open_file(space, mapping), time);
}

static void unload_what_is_gone(AddressSpace *space, const GArray *mappings, Timestamp time)
{
    const GPtrArray *loads = layout_loads(space->layout);
    g_autoptr(GHashTable) present = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);
        Load *load = address_space_load_at(space, mapping->start);

        if (load && load->inode == mapping->inode)
            g_hash_table_add(present, load);
    }
    for (guint i = loads->len; i-- > 0;) {
        Load *load = loads->pdata[i];

        /* The agent is about to tell of it, and its events come first. */
        if (!g_hash_table_contains(present, load) && !load->confirmed)
            address_space_unload(space, load, time);
    }
}

static bool is_new_code(AddressSpace *space, const Mapping *mapping)
{
    const Load *known = address_space_load_at(space, mapping->start);

    return mapping->protection & PROT_EXEC && !(known && known->inode == mapping->inode) &&
           !is_part_of_load(space, mapping);
}

/* For a copied section of a PE file, that file's header stands in for the mapping. */
static NewFile find_file(AddressSpace *space, const GArray *mappings, const Mapping *mapping)
{
    const Mapping *header =
        !mapping->inode && classifier_runs_windows(space->classifier)
            ? mappings_find_pe_header(mappings, address_space_memory(space), mapping->start)
            : NULL;
    const MappedFile file = header ? open_file(space, header) : (MappedFile){ NULL };

    return file.image && mapping->start < file.end
               ? (NewFile){ header, file }
               : (NewFile){ mapping, open_file(space, mapping) };
}

static void map_new_code(AddressSpace *space, const GArray *mappings, Timestamp time)
{
    const pid_t pid = space->process->pid;
    g_autoptr(GArray) libraries = g_array_new(false, false, sizeof(NewFile));
    g_autofree char *program = procfs_read_link(pid, "exe");

    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (!is_new_code(space, mapping))
            continue;

        const NewFile found = find_file(space, mappings, mapping);
        if (found.file.image && g_strcmp0(mapping->path, program) != 0)
            g_array_append_val(libraries, found);
        else
            map_file(space, found.mapping, found.file, time);
    }
    while (libraries->len) {
        const NewFile next = classifier_take_next(space->classifier, pid, libraries);

        map_file(space, next.mapping, next.file, time);
    }
}

void address_space_refresh(AddressSpace *space, Timestamp time)
{
    g_autoptr(GArray) mappings = procfs_mappings(space->process->pid);
    const bool ran_windows = classifier_runs_windows(space->classifier);

    if (!mappings)
        return;
    unload_what_is_gone(space, mappings, time);
    map_new_code(space, mappings, time);
    /* Until now, its PE files were taken for generated code. */
    if (classifier_runs_windows(space->classifier) != ran_windows)
        map_new_code(space, mappings, time);
}

bool address_space_runs_windows(const AddressSpace *space)
{
    return classifier_runs_windows(space->classifier);
}

ProbeMap *address_space_probes(const AddressSpace *space)
{
    return space->probes;
}

void address_space_set_probes(AddressSpace *space, ProbeMap *probes)
{
    space->probes = probes;
}

static bool see_through_probe(AddressSpace *space, uint64_t *address, unsigned *pushed)
{
    return space->probes &&
           probe_map_translate(space->probes, address_space_memory(space), address, pushed);
}

FrameId address_space_frame(AddressSpace *space, uint64_t address, Timestamp time)
{
    if (G_UNLIKELY(!space->recent))
        space->recent = g_new0(RecentFrame, RECENT_FRAMES);

    RecentFrame *recent = &space->recent[(address >> 2 ^ address >> 15) % RECENT_FRAMES];
    if (recent->address == address)
        return recent->frame;

    unsigned pushed;
    if (see_through_probe(space, &address, &pushed))
        recent = &space->recent[(address >> 2 ^ address >> 15) % RECENT_FRAMES];

    const Extent *extent = layout_find(space->layout, address);
    if (extent && !extent->load)
        return jit_frame(get_jit(space), address, time);
    if (!extent || !load_has_code_within(extent->load, address, address + 1))
        return (FrameId){ 0 };

    const Load *load = extent->load;
    *recent = (RecentFrame){ address, stacks_frame(space->context->stacks, load->module,
                                                   address - load->bias) };
    return recent->frame;
}

ImageRule address_space_rule(AddressSpace *space, uint64_t address, FrameId frame, bool interrupted)
{
    if (!frame.value)
        return (ImageRule){ { .kind = RULE_NOT_CODE }, -1 };

    unsigned pushed = 0;
    const bool is_probe = see_through_probe(space, &address, &pushed);
    const Load *load = address_space_load_at(space, address);
    /* In Windows code a probe has only a stub, which may stand for an epilogue's jump. */
    const bool is_next = is_probe ? load && module_is_pe(load->module) : interrupted;
    Catalog *catalog = space->context->catalog;
    ImageRule found = !load     ? jit_rule(get_jit(space), address, is_next)
                      : is_next ? catalog_rule_of_interrupted(catalog, frame)
                                : catalog_rule(catalog, frame);

    if (is_probe)
        found.before = found.after = 0;
    if (found.base_register < 0 && (found.rule.kind == RULE_SP || found.rule.kind == RULE_SP_DEREF))
        found.rule.offset += (int32_t)pushed;
    return found;
}

bool address_space_poll(AddressSpace *space)
{
    return space->jit && jit_poll(space->jit);
}
