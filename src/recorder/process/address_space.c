#include "recorder/process/address_space.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/jit/jit.h"
#include "recorder/process/lineage.h"

enum { PAGE = 4096, NOT_OPENED = -2, RECENT_FRAMES = 1 << 13 };

typedef struct {
    uint64_t start, end;
    Load *load; /* NULL for generated code */
} Region;

/* Stacks come back to the same few thousand addresses, so most need no search. */
typedef struct {
    uint64_t address;
    FrameId frame;
} RecentFrame;

struct AddressSpace {
    const SpaceContext *context;
    Process *process;
    int memory;
    GArray *regions; /* sorted, disjoint */
    guint last_found;
    GPtrArray *loads;
    RecentFrame *recent; /* of modules, not of generated code; or NULL */
    Lineage *lineage;
    Jit *jit; /* from the first generated code on */
};

AddressSpace *address_space_new(const SpaceContext *context, Process *process,
                                const AddressSpace *parent)
{
    AddressSpace *space = g_new(AddressSpace, 1);

    *space = (AddressSpace){
        .context = context,
        .process = process,
        .memory = NOT_OPENED,
        .regions =
            parent ? g_array_copy(parent->regions) : g_array_new(false, false, sizeof(Region)),
        .loads = g_ptr_array_new_with_free_func(g_free),
        .lineage = parent ? lineage_copy(parent->lineage) : lineage_new(),
    };
    for (guint i = 0; parent && i < parent->loads->len; i++) {
        Load *load = g_memdup2(parent->loads->pdata[i], sizeof *load);

        g_ptr_array_add(space->loads, load);
        address_space_load_at(space, load->start);
        g_array_index(space->regions, Region, space->last_found).load = load;
    }
    return space;
}

unsigned address_space_free(AddressSpace *space)
{
    const unsigned unnamed = space->jit ? jit_finish(space->jit) : 0;

    g_clear_pointer(&space->jit, jit_free);
    if (space->memory >= 0)
        close(space->memory);
    g_free(space->recent);
    g_array_unref(space->regions);
    g_ptr_array_unref(space->loads);
    lineage_free(space->lineage);
    g_free(space);
    return unnamed;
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

static unsigned word_size_of(const AddressSpace *space)
{
    if (!space->loads->len)
        return sizeof(uint64_t);
    return elf_image_facts(((const Load *)space->loads->pdata[0])->module->image)->word_size;
}

static Jit *get_jit(AddressSpace *space)
{
    if (!space->jit) {
        const JitProcess process = {
            .pid = space->process->pid,
            .memory = address_space_memory(space),
            .word_size = word_size_of(space),
            .started = space->process->started,
            .remove_files = space->context->remove_jit_files,
        };

        space->jit = jit_new(&process, space->context->stacks);
        for (guint i = 0; i < space->loads->len; i++) {
            const Load *load = space->loads->pdata[i];

            jit_note_load(space->jit, load->module, load->bias);
        }
    }
    return space->jit;
}

static Region *region_at(const AddressSpace *space, guint index)
{
    return index < space->regions->len ? &g_array_index(space->regions, Region, index) : NULL;
}

/* The index of the first region that ends above `address`. */
static guint search(const AddressSpace *space, uint64_t address)
{
    guint low = 0, high = space->regions->len;

    while (low < high) {
        const guint middle = (low + high) / 2;

        if (region_at(space, middle)->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static const Region *find_region(AddressSpace *space, uint64_t address)
{
    const Region *region = region_at(space, space->last_found);

    if (!region || address < region->start || address >= region->end) {
        space->last_found = search(space, address);
        region = region_at(space, space->last_found);
    }
    return region && address >= region->start ? region : NULL;
}

Load *address_space_load_at(AddressSpace *space, uint64_t address)
{
    const Region *region = find_region(space, address);

    return region ? region->load : NULL;
}

const GPtrArray *address_space_loads(const AddressSpace *space)
{
    return space->loads;
}

void address_space_unload(AddressSpace *space, Load *load, Timestamp time)
{
    space->context->unloaded(space->context->data, space->process, load, time);
    if (space->jit)
        jit_note_unload(space->jit, load->module, load->bias);
    lineage_note_unload(space->lineage, load->module);
    g_clear_pointer(&space->recent, g_free);
    g_array_remove_index(space->regions, search(space, load->start));
    g_ptr_array_remove(space->loads, load);
}

static void replace_range(AddressSpace *space, Region added, Timestamp time)
{
    for (;;) {
        const guint index = search(space, added.start);
        Region *old = region_at(space, index);

        if (!old || old->start >= added.end) {
            g_array_insert_val(space->regions, index, added);
            return;
        }
        if (old->load) {
            address_space_unload(space, old->load, time);
            continue;
        }

        const Region rest[] = { { old->start, added.start }, { added.end, old->end } };
        g_array_remove_index(space->regions, index);
        for (size_t i = G_N_ELEMENTS(rest); i-- > 0;)
            if (rest[i].start < rest[i].end)
                g_array_insert_val(space->regions, index, rest[i]);
    }
}

static bool has_code_within(const Load *load, uint64_t start, uint64_t end)
{
    const ImageFacts *facts = elf_image_facts(load->module->image);

    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];

        if (segment->executable && start - load->bias < segment->address + segment->size &&
            end - load->bias > segment->address)
            return true;
    }
    return false;
}

/* Segments can share a page of the file, so an executable one is preferred. */
static bool find_bias(const ImageFacts *facts, const Mapping *mapping, uint64_t *bias)
{
    bool found = false;

    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];

        if (mapping->offset >= segment->file_offset / PAGE * PAGE &&
            mapping->offset < segment->file_offset + segment->file_size &&
            (!found || segment->executable)) {
            *bias = mapping->start - mapping->offset + segment->file_offset - segment->address;
            found = true;
        }
    }
    return found;
}

static MappedFile open_file(AddressSpace *space, const Mapping *mapping)
{
    return files_open(space->context->files, space->process->pid, address_space_memory(space),
                      mapping);
}

/* Whether a mapping is only a part of a load that we know, told again or made executable. */
static bool is_part_of_load(AddressSpace *space, const Mapping *mapping)
{
    const Load *load = address_space_load_at(space, mapping->start);

    if (!load || mapping->end > load->end)
        return false;
    if (mapping->inode == load->inode && load->confirmed)
        return true;
    if (!mapping->inode)
        return load->confirmed || !has_code_within(load, mapping->start, mapping->end);
    return false;
}

static void add_load(AddressSpace *space, const Mapping *mapping, MappedFile file, uint64_t bias,
                     Timestamp time)
{
    const ImageFacts *facts = elf_image_facts(file.image);
    g_autofree char *path = mapping_plain_path(mapping);
    Load *load = g_new(Load, 1);

    *load = (Load){ .bias = bias,
                    .start = (bias + facts->start) / PAGE * PAGE,
                    .end = (bias + facts->end + PAGE - 1) / PAGE * PAGE,
                    .inode = mapping->inode,
                    .time = time,
                    .from_memory = file.from_memory };
    replace_range(space, (Region){ load->start, load->end, load }, time);

    const Descent descent = lineage_of(space->lineage, space->process->pid, file.image, path);
    load->module =
        catalog_module(space->context->catalog, file.image, path, descent.role, descent.owner);
    g_ptr_array_add(space->loads, load);
    lineage_note_load(space->lineage, load->module);
    if (space->jit)
        jit_note_load(space->jit, load->module, bias);
    else if (jit_is_runtime(load->module))
        get_jit(space); /* its map files are to be removed, even if we never read them */
    space->context->loaded(space->context->data, space->process, load);
}

static void map_file(AddressSpace *space, const Mapping *mapping, MappedFile file, Timestamp time)
{
    const Load *old = address_space_load_at(space, mapping->start);
    const ImageFacts *facts = file.image ? elf_image_facts(file.image) : NULL;
    uint64_t bias = 0;

    if (facts && find_bias(facts, mapping, &bias) && bias + facts->start < bias + facts->end) {
        const bool is_known =
            old && old->inode == mapping->inode &&
            (file.from_memory || old->module->image == file.image) &&
            (old->bias == bias || !has_code_within(old, mapping->start, mapping->end));

        if (!is_known)
            add_load(space, mapping, file, bias, time);
    } else if (mapping->path[0] != '[' || g_str_has_prefix(mapping->path, "[anon") ||
               strcmp(mapping->path, "[heap]") == 0) {
        replace_range(space, (Region){ mapping->start, mapping->end }, time);
        jit_note_mapping(get_jit(space), mapping);
    }
}

void address_space_map(AddressSpace *space, const Mapping *mapping, Timestamp time)
{
    if (mapping->start < mapping->end && !is_part_of_load(space, mapping))
        map_file(space, mapping, open_file(space, mapping), time);
}

static void unload_what_is_gone(AddressSpace *space, const GArray *mappings, Timestamp time)
{
    g_autoptr(GHashTable) present = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);
        Load *load = address_space_load_at(space, mapping->start);

        if (load && load->inode == mapping->inode)
            g_hash_table_add(present, load);
    }
    for (guint i = space->loads->len; i-- > 0;) {
        Load *load = space->loads->pdata[i];

        /* The agent is about to tell of it, and its events come first. */
        if (!g_hash_table_contains(present, load) && !load->confirmed)
            address_space_unload(space, load, time);
    }
}

typedef struct {
    const Mapping *mapping;
    MappedFile file;
} Newcomer;

static const char *name_of(const Newcomer *newcomer)
{
    return elf_image_facts(newcomer->file.image)->soname ?: basename(newcomer->mapping->path);
}

/* /proc does not tell the order of loading. This finds one that could have been: whatever is asked
 * for comes as soon as it can, and otherwise a library that none of the others needs. */
static guint choose_next(AddressSpace *space, const GArray *newcomers, GHashTable *needed)
{
    guint choice = 0;

    for (guint i = newcomers->len; i-- > 0;) {
        const Newcomer *newcomer = &g_array_index(newcomers, Newcomer, i);
        const Descent descent = lineage_of(space->lineage, space->process->pid,
                                           newcomer->file.image, newcomer->mapping->path);

        if (descent.role != MODULE_PLUGIN)
            return i;
        if (!g_hash_table_contains(needed, name_of(newcomer)))
            choice = i;
    }
    return choice;
}

void address_space_refresh(AddressSpace *space, Timestamp time)
{
    g_autoptr(GArray) mappings = procfs_mappings(space->process->pid);
    g_autoptr(GArray) newcomers = g_array_new(false, false, sizeof(Newcomer));
    g_autoptr(GHashTable) needed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", space->process->pid);
    g_autofree char *program = g_file_read_link(link, NULL);

    if (!mappings)
        return;
    unload_what_is_gone(space, mappings, time);
    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);
        const Load *known = address_space_load_at(space, mapping->start);

        if (!(mapping->protection & PROT_EXEC) || (known && known->inode == mapping->inode) ||
            is_part_of_load(space, mapping))
            continue;

        const Newcomer newcomer = { mapping, open_file(space, mapping) };
        if (!newcomer.file.image || g_strcmp0(mapping->path, program) == 0) {
            map_file(space, mapping, newcomer.file, time);
            continue;
        }
        g_array_append_val(newcomers, newcomer);
        for (const char *const *name = elf_image_facts(newcomer.file.image)->needed; *name; name++)
            g_hash_table_add(needed, (char *)*name);
    }
    while (newcomers->len) {
        const guint next = choose_next(space, newcomers, needed);
        const Newcomer newcomer = g_array_index(newcomers, Newcomer, next);

        g_array_remove_index(newcomers, next);
        map_file(space, newcomer.mapping, newcomer.file, time);
    }
}

FrameId address_space_frame(AddressSpace *space, uint64_t address, Timestamp time)
{
    if (G_UNLIKELY(!space->recent))
        space->recent = g_new0(RecentFrame, RECENT_FRAMES);

    RecentFrame *recent = &space->recent[(address >> 2 ^ address >> 15) % RECENT_FRAMES];
    if (recent->address == address)
        return recent->frame;

    const Region *region = find_region(space, address);
    if (region && !region->load)
        return jit_frame(get_jit(space), address, time);
    if (!region || !has_code_within(region->load, address, address + 1))
        return (FrameId){ 0 };

    const Load *load = region->load;
    *recent = (RecentFrame){ address, stacks_frame(space->context->stacks, load->module,
                                                   address - load->bias) };
    return recent->frame;
}

ImageRule address_space_rule(AddressSpace *space, uint64_t address, FrameId frame, bool interrupted)
{
    if (!frame.value)
        return (ImageRule){ { .kind = RULE_NOT_CODE }, -1 };
    if (address_space_load_at(space, address))
        return catalog_rule(space->context->catalog, frame);
    return jit_rule(get_jit(space), address, interrupted);
}

bool address_space_poll(AddressSpace *space)
{
    return space->jit && jit_poll(space->jit);
}
