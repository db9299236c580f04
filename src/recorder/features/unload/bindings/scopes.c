#include "recorder/features/unload/bindings/scopes.h"

#include <dlfcn.h>
#include <string.h>

typedef struct Scopes {
    GHashTable *members; /* the start of a load -> ScopeMember */
    GHashTable *by_name; /* soname or file name -> ScopeMember */
    /* The global scope: what came with the program, and then what RTLD_GLOBAL has added. */
    GPtrArray *initial, *promoted;
    /* Of all names that a promoted library has ever exported, here or in a related process. With
     * it, most lookups pass over a thousand plugins in one step. */
    GHashTable *promoted_hashes;
    unsigned promotions;
} Scopes;

static void free_scopes(void *data)
{
    Scopes *scopes = data;

    g_hash_table_unref(scopes->members);
    g_hash_table_unref(scopes->by_name);
    g_ptr_array_unref(scopes->initial);
    g_ptr_array_unref(scopes->promoted);
    g_hash_table_unref(scopes->promoted_hashes);
    g_free(scopes);
}

static void start_check(ProcessCheck *check)
{
    const Scopes scopes = { g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            g_hash_table_new(g_str_hash, g_str_equal), g_ptr_array_new(),
                            g_ptr_array_new(), g_hash_table_new(NULL, NULL) };

    check->scopes = check_own(check, g_memdup2(&scopes, sizeof scopes), free_scopes);
}

static ScopeMember *member_starting_at(const Scopes *scopes, uint64_t start)
{
    return g_hash_table_lookup(scopes->members, (void *)start);
}

static const char *name_of(const ScopeMember *member)
{
    return module_soname(member->load.module) ?: basename(member->load.module->path);
}

static ScopeMember *add_member(Scopes *scopes, const ScopeMember *model)
{
    ScopeMember *member = g_memdup2(model, sizeof *model);

    g_hash_table_insert(scopes->members, (void *)member->load.start, member);
    if (!g_hash_table_contains(scopes->by_name, name_of(member)))
        g_hash_table_insert(scopes->by_name, (char *)name_of(member), member);
    return member;
}

static void remove_member(Scopes *scopes, ScopeMember *member)
{
    if (g_hash_table_lookup(scopes->by_name, name_of(member)) == member)
        g_hash_table_remove(scopes->by_name, name_of(member));
    if (member->is_global && !g_ptr_array_remove(scopes->promoted, member))
        g_ptr_array_remove(scopes->initial, member);
    g_hash_table_remove(scopes->members, (void *)member->load.start);
}

static bool stands_for(const ScopeMember *member, const Load *load)
{
    return member && member->load.module == load->module && member->load.time == load->time;
}

static ScopeMember *member_of(Scopes *scopes, const Load *load)
{
    ScopeMember *member = member_starting_at(scopes, load->start);

    if (stands_for(member, load))
        return member;
    if (member)
        remove_member(scopes, member);
    return add_member(scopes, &(ScopeMember){ *load });
}

static void on_unmapped(ProcessCheck *check, const Load *load)
{
    ScopeMember *member = member_starting_at(check->scopes, load->start);

    if (stands_for(member, load))
        remove_member(check->scopes, member);
}

/* Also for a library whose place another had taken before the agent told of the unload. */
static void on_unloaded(const Unload *unload)
{
    for (guint i = 0; i < unload->instances->len; i++)
        on_unmapped(unload->check, &((const LoadInstance *)unload->instances->pdata[i])->load);
}

static void copy_scope(const Scopes *scopes, GPtrArray *copy, const GPtrArray *original)
{
    for (guint i = 0; i < original->len; i++)
        g_ptr_array_add(
            copy, member_starting_at(scopes, ((ScopeMember *)original->pdata[i])->load.start));
}

static void inherit(ProcessCheck *child, const ProcessCheck *parent)
{
    Scopes *scopes = child->scopes;
    const ScopeMember *member;

    if (g_hash_table_size(scopes->members))
        return;
    FOR_EACH_VALUE(member, parent->scopes->members)
        add_member(scopes, member);
    copy_scope(scopes, scopes->initial, parent->scopes->initial);
    copy_scope(scopes, scopes->promoted, parent->scopes->promoted);
    g_hash_table_unref(scopes->promoted_hashes);
    scopes->promoted_hashes = g_hash_table_ref(parent->scopes->promoted_hashes);
    scopes->promotions = parent->scopes->promotions;
}

ScopeMember *scopes_member_at(const ProcessCheck *check, uint64_t address)
{
    const Load *load = address_space_load_at(check->process->space, address);
    ScopeMember *member = load ? member_starting_at(check->scopes, load->start) : NULL;

    return member && member->load.module == load->module && member->is_linked ? member : NULL;
}

GPtrArray *scopes_closure(const ProcessCheck *check, ScopeMember *member)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *closure = g_ptr_array_new();

    g_ptr_array_add(closure, member);
    g_hash_table_add(seen, member);
    for (guint i = 0; i < closure->len; i++) {
        const Image *image = ((const ScopeMember *)closure->pdata[i])->load.module->image;

        for (const char *const *name = image_facts(image)->needed; *name; name++) {
            ScopeMember *needed = g_hash_table_lookup(check->scopes->by_name, basename(*name));

            if (needed && g_hash_table_add(seen, needed))
                g_ptr_array_add(closure, needed);
        }
    }
    return closure;
}

static void promote(Scopes *scopes, const GPtrArray *members)
{
    for (guint i = 0; i < members->len; i++) {
        ScopeMember *member = members->pdata[i];
        const Linkage *linkage = image_linkage(member->load.module->image);

        if (member->is_global || !linkage)
            continue;
        member->is_global = true;
        g_ptr_array_add(scopes->promoted, member);
        linkage_add_hashes(linkage, scopes->promoted_hashes);
        scopes->promotions++;
    }
}

void scopes_note_open(ProcessCheck *check, const Load *load, uint64_t flags)
{
    ScopeMember *member = member_of(check->scopes, load);

    member->is_opened = true;
    member->flags |= flags;
    if (member->is_linked && !member->is_global && flags & RTLD_GLOBAL) {
        g_autoptr(GPtrArray) closure = scopes_closure(check, member);

        promote(check->scopes, closure);
    }
}

/* The child of a fork that was not seen may have plugins that were opened before. */
static bool may_be_preloaded(const ProcessCheck *check, const ScopeMember *member)
{
    const ModuleRole role = member->load.module->role;

    return !member->is_opened &&
           (role == MODULE_HOST || (role == MODULE_PLUGIN && !check->process->is_forked));
}

/* The program, then what is preloaded, which nothing need ask for, then what the program needs. */
static void find_initial_scope(ProcessCheck *check)
{
    Scopes *scopes = check->scopes;
    g_autoptr(GPtrArray) all = g_ptr_array_new();

    for (EACH_LOAD(load, check->process->space))
        g_ptr_array_add(all, member_of(scopes, load));
    if (!all->len)
        return;

    g_autoptr(GPtrArray) needed = scopes_closure(check, all->pdata[0]);
    for (guint i = 0; i < needed->len; i++)
        ((ScopeMember *)needed->pdata[i])->is_global = true;
    g_ptr_array_add(scopes->initial, g_ptr_array_steal_index(needed, 0));
    for (guint i = 0; i < all->len; i++) {
        ScopeMember *member = all->pdata[i];

        /* The vDSO is in no scope. */
        if (!member->is_global && may_be_preloaded(check, member) &&
            member->load.module->path[0] != '[') {
            member->is_global = member->is_preloaded = true;
            g_ptr_array_add(scopes->initial, member);
        }
    }
    g_ptr_array_extend(scopes->initial, needed, NULL, NULL);
}

/* Those of `members` that are not linked yet. `func` may be NULL. */
static void link_group(ProcessCheck *check, const GPtrArray *members, const LocalScope *scope,
                       LinkedFunc *func)
{
    g_autoptr(GPtrArray) group = g_ptr_array_new();

    for (guint i = 0; i < members->len; i++) {
        ScopeMember *member = members->pdata[i];

        if (member->is_linked)
            continue;
        member->is_linked = true;
        member->has_known_scope = scope->members;
        member->promotions = check->scopes->promotions;
        g_ptr_array_add(group, member);
    }
    for (guint i = 0; func && i < group->len; i++)
        func(check, group->pdata[i], scope);
}

static bool has_plugin(const GPtrArray *members)
{
    for (guint i = 0; i < members->len; i++)
        if (((const ScopeMember *)members->pdata[i])->load.module->plugin)
            return true;
    return false;
}

void scopes_link(ProcessCheck *check, const GPtrArray *loads, LinkedFunc *func)
{
    Scopes *scopes = check->scopes;
    g_autoptr(GPtrArray) members = g_ptr_array_new();

    if (!scopes->initial->len) {
        find_initial_scope(check);
        link_group(check, scopes->initial, &(LocalScope){ scopes->initial },
                   has_plugin(scopes->initial) ? func : NULL);
    }
    for (guint i = 0; i < loads->len; i++)
        g_ptr_array_add(members, member_of(scopes, loads->pdata[i]));
    for (guint i = 0; i < members->len; i++) {
        ScopeMember *root = members->pdata[i];

        if (!root->is_opened || root->is_linked)
            continue;

        g_autoptr(GPtrArray) closure = scopes_closure(check, root);
        link_group(check, closure, &(LocalScope){ closure, root->flags & RTLD_DEEPBIND }, func);
        if (root->flags & RTLD_GLOBAL)
            promote(scopes, closure);
    }
    link_group(check, members, &(LocalScope){ NULL }, func);
}

bool scopes_have_changed(const ProcessCheck *check, const ScopeMember *member)
{
    return !member->has_known_scope || member->promotions != check->scopes->promotions;
}

Definer scope_find_in(ScopeMember *member, const LinkName *name)
{
    const Module *module = member->load.module;
    Linkage *linkage = module->is_agent ? NULL : image_linkage(module->image);
    Definer definer = { member };

    return linkage && linkage_find(linkage, name, &definer.definition) ? definer
                                                                       : (Definer){ NULL };
}

Definer scope_find(const GPtrArray *members, const LinkName *name)
{
    Definer definer = { NULL };

    for (guint i = 0; i < members->len && !definer.member; i++)
        definer = scope_find_in(members->pdata[i], name);
    return definer;
}

Definer scopes_resolve(const ProcessCheck *check, const LocalScope *local, const LinkName *name)
{
    const Scopes *scopes = check->scopes;
    Definer definer = { NULL };

    if (!local->members)
        return definer;
    if (local->comes_first)
        definer = scope_find(local->members, name);
    if (!definer.member)
        definer = scope_find(scopes->initial, name);
    if (!definer.member &&
        g_hash_table_contains(scopes->promoted_hashes, GUINT_TO_POINTER(name->hash)))
        definer = scope_find(scopes->promoted, name);
    return definer.member || local->comes_first ? definer : scope_find(local->members, name);
}

const CheckHandlers scopes_check = {
    .start = start_check,
    .inherit = inherit,
    .unmapped = on_unmapped,
    .unloaded = on_unloaded,
};
