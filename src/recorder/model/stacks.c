#include "recorder/model/stacks.h"

#include <fnmatch.h>

typedef struct {
    StackId parent;
    FrameId frame;
    /* Its children form a binary tree, in which each bit of a frame's id picks the way. */
    StackId children;
    StackId siblings[2];
    uint32_t plugin : 29;       /* a module's index */
    uint32_t by_dependency : 1; /* no frame is the plugin's own */
    uint32_t selected : 1;      /* some frame of a plugin itself is */
} Node;

struct Stacks {
    GStrv globs;
    GPtrArray *modules;
    GArray *frames;      /* Frame, by FrameId */
    GArray *nodes;       /* Node, by StackId */
    GHashTable *places;  /* module and address -> FrameId */
    GHashTable *markers; /* name -> FrameId */
    GStringChunk *names;
    GArray *newly_named;
};

/* The keys are 64-bit numbers, of which g_direct_hash() would look at half. */
static guint hash_wide(gconstpointer key)
{
    return (guint)((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static void free_module(void *data)
{
    Module *module = data;

    g_clear_pointer(&module->image, image_unref);
    g_free(module->path);
    g_free(module);
}

Stacks *stacks_new(const char *const *globs)
{
    Stacks *stacks = g_new(Stacks, 1);

    *stacks = (Stacks){
        .globs = g_strdupv((char **)globs),
        .modules = g_ptr_array_new_with_free_func(free_module),
        .frames = g_array_set_size(g_array_new(false, true, sizeof(Frame)), 1),
        .nodes = g_array_set_size(g_array_new(false, true, sizeof(Node)), 1),
        .places = g_hash_table_new(hash_wide, NULL),
        .markers = g_hash_table_new(g_str_hash, g_str_equal),
        .names = g_string_chunk_new(4096),
        .newly_named = g_array_new(false, false, sizeof(FrameId)),
    };
    return stacks;
}

void stacks_free(Stacks *stacks)
{
    g_strfreev(stacks->globs);
    g_ptr_array_unref(stacks->modules);
    g_array_unref(stacks->frames);
    g_array_unref(stacks->nodes);
    g_hash_table_unref(stacks->places);
    g_hash_table_unref(stacks->markers);
    g_string_chunk_free(stacks->names);
    g_array_unref(stacks->newly_named);
    g_free(stacks);
}

const char *module_soname(const Module *module)
{
    return module && module->image ? image_facts(module->image)->soname : NULL;
}

bool module_has(const Module *module, Traits traits)
{
    Module *cache = (Module *)module;

    if (!module)
        return false;
    for (Traits trait = 1; traits & ~module->known_traits; trait <<= 1) {
        if (trait & traits & ~module->known_traits &&
            known_host_with(trait, module->image, module->path))
            cache->traits |= trait;
        cache->known_traits |= trait & traits;
    }
    return module->traits & traits;
}

bool module_matches(const Module *module, const char *glob)
{
    const char *soname = module_soname(module);

    return fnmatch(glob, module->path, 0) == 0 || fnmatch(glob, basename(module->path), 0) == 0 ||
           (soname && fnmatch(glob, soname, 0) == 0);
}

Module *stacks_add_module(Stacks *stacks, const char *path, Image *image, ModuleRole role,
                          Module *owner)
{
    Module *module = g_new(Module, 1);

    *module = (Module){ .index = stacks->modules->len + 1,
                        .path = g_strdup(path),
                        .image = image ? image_ref(image) : NULL,
                        .role = role };
    for (char **glob = stacks->globs; glob && *glob && role != MODULE_GENERATED; glob++)
        module->selected |= module_matches(module, *glob);
    if (module->selected)
        module->role = MODULE_PLUGIN;
    module->plugin = module->role == MODULE_PLUGIN ? module : owner ? owner->plugin : NULL;
    module->selected |= !stacks->globs || (module->plugin && module->plugin->selected);
    g_ptr_array_add(stacks->modules, module);
    return module;
}

const GPtrArray *stacks_modules(const Stacks *stacks)
{
    return stacks->modules;
}

FrameId stacks_new_frame(Stacks *stacks, Module *module, uint64_t address)
{
    const Frame frame = { module, address };

    g_array_append_val(stacks->frames, frame);
    return (FrameId){ stacks->frames->len - 1 };
}

FrameId stacks_frame(Stacks *stacks, Module *module, uint64_t address)
{
    /* No module's code spans 2^40 bytes. */
    void *key = (void *)((uintptr_t)module->index << 40 | address % (UINT64_C(1) << 40));
    FrameId frame = { GPOINTER_TO_UINT(g_hash_table_lookup(stacks->places, key)) };

    if (!frame.value) {
        frame = stacks_new_frame(stacks, module, address);
        g_hash_table_insert(stacks->places, key, GUINT_TO_POINTER(frame.value));
    }
    return frame;
}

void stacks_name_frame(Stacks *stacks, FrameId frame, const char *name)
{
    g_array_index(stacks->frames, Frame, frame.value).name =
        g_string_chunk_insert_const(stacks->names, name);
    g_array_append_val(stacks->newly_named, frame);
}

FrameId stacks_marker(Stacks *stacks, const char *name)
{
    FrameId frame = { GPOINTER_TO_UINT(g_hash_table_lookup(stacks->markers, name)) };

    if (!frame.value) {
        frame = stacks_new_frame(stacks, NULL, 0);
        stacks_name_frame(stacks, frame, name);
        g_hash_table_insert(stacks->markers, (char *)stacks_get_frame(stacks, frame)->name,
                            GUINT_TO_POINTER(frame.value));
    }
    return frame;
}

const Frame *stacks_get_frame(const Stacks *stacks, FrameId frame)
{
    return &g_array_index(stacks->frames, Frame, frame.value);
}

uint32_t stacks_frame_count(const Stacks *stacks)
{
    return stacks->frames->len - 1;
}

GArray *stacks_newly_named(Stacks *stacks)
{
    return stacks->newly_named;
}

static Node *get_node(const Stacks *stacks, StackId stack)
{
    return &g_array_index(stacks->nodes, Node, stack.value);
}

static Node new_node(const Stacks *stacks, StackId parent, FrameId frame)
{
    const Module *module = stacks_get_frame(stacks, frame)->module;
    const Node *caller = get_node(stacks, parent);
    Node node = { parent, frame, .plugin = caller->plugin, .by_dependency = caller->by_dependency,
                  .selected = caller->selected };

    /* One plugin may call a library that another brought in. */
    if (module && module->plugin && (module->role != MODULE_DEPENDENCY || !node.plugin)) {
        node.plugin = module->plugin->index;
        node.by_dependency = module->role == MODULE_DEPENDENCY;
        node.selected |= module->selected && !node.by_dependency;
    }
    return node;
}

StackId stacks_push(Stacks *stacks, StackId parent, FrameId frame)
{
    StackId *link = &get_node(stacks, parent)->children;

    for (uint32_t way = frame.value; link->value; way /= 2) {
        Node *child = get_node(stacks, *link);

        if (child->frame.value == frame.value)
            return *link;
        link = &child->siblings[way % 2];
    }

    const Node node = new_node(stacks, parent, frame);
    const StackId added = *link = (StackId){ stacks->nodes->len };
    g_array_append_val(stacks->nodes, node);
    return added;
}

StackId stacks_parent(const Stacks *stacks, StackId stack)
{
    return get_node(stacks, stack)->parent;
}

FrameId stacks_leaf(const Stacks *stacks, StackId stack)
{
    return get_node(stacks, stack)->frame;
}

Module *stacks_plugin(const Stacks *stacks, StackId stack)
{
    const uint32_t index = get_node(stacks, stack)->plugin;

    return index ? stacks->modules->pdata[index - 1] : NULL;
}

bool stacks_selected(const Stacks *stacks, StackId stack)
{
    const Node *node = get_node(stacks, stack);

    return !stacks->globs || node->selected ||
           (node->by_dependency && stacks_plugin(stacks, stack)->selected);
}
