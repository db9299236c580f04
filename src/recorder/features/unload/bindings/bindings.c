/* Finds the references that the loader binds to another copy of a symbol than the one that their
 * module was linked with.
 *
 * A slot that the loader has filled is read from the process, before any constructor has run. One
 * that is still lazy is resolved in scopes.c, so a fault is found whether or not the call is made.
 */
#include <string.h>

#include "recorder/features/unload/bindings/mixups.h"
#include "recorder/hosts/conventions.h"

enum { WINDOW_BYTES = 1 << 15 };

/* One pass over a module's references, which come in the order of their slots. */
typedef struct {
    ProcessCheck *check;
    ScopeMember *user;
    const LocalScope *scope;
    GPtrArray *closure; /* the user's; or NULL until it is needed */
    uint64_t last_slot;
    uint64_t window_start, window_size;
    uint8_t *window;
} BindingPass;

static void start_check(ProcessCheck *check)
{
    check->bindings = check_new_table(check, NULL);
}

static uint64_t read_slot(BindingPass *pass, uint64_t slot)
{
    const unsigned word_size = check_word_size(pass->check);
    uint64_t value = 0;

    if (slot < pass->window_start || slot + word_size > pass->window_start + pass->window_size) {
        pass->window_start = slot;
        pass->window_size = procfs_read_memory(
            address_space_memory(pass->check->process->space), pass->user->load.bias + slot,
            MIN(pass->last_slot - slot + word_size, WINDOW_BYTES), pass->window);
    }
    if (slot + word_size <= pass->window_start + pass->window_size)
        memcpy(&value, pass->window + (slot - pass->window_start), word_size);
    return value;
}

static const GPtrArray *closure_of_user(BindingPass *pass)
{
    if (!pass->closure)
        pass->closure = scopes_closure(pass->check, pass->user);
    return pass->closure;
}

/* The first library to use a unique symbol supplies it to all, whatever their scopes. */
static Definer resolve_unique(const BindingPass *pass, const LinkName *name, Definer found)
{
    GHashTable *firsts = pass->check->bindings;
    void *key = (void *)check_text(pass->check, "%s", name->name);
    ScopeMember *first = scopes_member_at(pass->check, (uint64_t)g_hash_table_lookup(firsts, key));
    const Definer earlier = first ? scope_find_in(first, name) : (Definer){ NULL };

    if (earlier.member)
        return earlier;
    g_hash_table_insert(firsts, key, (void *)found.member->load.start);
    return found;
}

/* A slot tells nothing while it is lazy, nor if it leads to thread-local storage, to a program's
 * stand-in for a library's symbol, or to the agent. */
static Definer find_bound(BindingPass *pass, const LinkReference *reference)
{
    const Load *load = &pass->user->load;
    const uint64_t value = read_slot(pass, reference->slot);
    const bool leads_home = value >= load->start && value < load->end;

    if (leads_home && reference->is_defined &&
        (!reference->may_be_lazy || value == load->bias + reference->own.address))
        return (Definer){ pass->user, reference->own };

    ScopeMember *target = leads_home ? NULL : scopes_member_at(pass->check, value);
    Definer found = target ? scope_find_in(target, &reference->name) : (Definer){ NULL };
    if (found.member)
        return found;
    found = scopes_resolve(pass->check, pass->scope, &reference->name);
    return found.member && found.definition.is_unique
               ? resolve_unique(pass, &reference->name, found)
               : found;
}

static bool is_plugin(const ScopeMember *member)
{
    return member->load.module->role == MODULE_PLUGIN;
}

/* As libpng12.so.0 and libpng16.so.16 are, or libavutil.so.56 and libavutil.so.57. */
static bool are_releases_of_one_library(const ScopeMember *one, const ScopeMember *other)
{
    static const char numbers[] = "0123456789.-";
    const char *a = module_soname(one->load.module), *b = module_soname(other->load.module);

    if (!a || !b || strcmp(a, b) == 0)
        return false;
    for (;; a++, b++) {
        a += strspn(a, numbers);
        b += strspn(b, numbers);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* Link-time optimisation makes such a symbol strong, so that only its name tells. */
static bool is_from_header(const char *symbol)
{
    g_autofree char *name = demangle(symbol);

    return follows_convention(name, CONVENTION_FROM_HEADER);
}

/* Whether both copies are meant to be one, or either will do. */
static bool is_interchangeable(const Mixup *mixup)
{
    const LinkDefinition *meant = &mixup->meant.definition, *bound = &mixup->bound.definition;
    const bool has_one_size = meant->size == bound->size;
    const bool is_cxx = g_str_has_prefix(mixup->name, "_Z");

    if (meant->constant && bound->constant && has_one_size &&
        memcmp(meant->constant, bound->constant, meant->size) == 0)
        return true;
    /* A weak definition asks to be replaced. C++ gives one to all that a header defines, where two
     * sizes for a variable or a vtable still prove that there are two classes of one name. */
    if (meant->is_weak && !is_cxx)
        return true;
    if (meant->is_unique)
        return follows_convention(mixup->name, CONVENTION_OF_STANDARD_LIBRARY);
    if (meant->is_weak || (is_cxx && is_from_header(mixup->name)))
        return meant->is_function || has_one_size ||
               follows_convention(mixup->name, CONVENTION_OF_STANDARD_LIBRARY);
    return g_strcmp0(meant->version, bound->version) == 0 &&
           follows_convention(meant->version, CONVENTION_SYSTEM_VERSION);
}

static bool is_intended(const Mixup *mixup)
{
    return mixup->bound.member->is_preloaded || is_interchangeable(mixup) ||
           follows_convention(mixup->name, CONVENTION_REPLACEABLE) ||
           (follows_convention(mixup->name, CONVENTION_MAPS_MEMORY) &&
            module_has(mixup->meant.member->load.module, TRAIT_EXPORTS_MALLOC));
}

/* 0 if no plugin is to blame. */
static FindingKind judge(BindingPass *pass, const Mixup *mixup)
{
    const Module *user = pass->user->load.module, *bound = mixup->bound.member->load.module;
    const LinkDefinition *meant = &mixup->meant.definition;
    const bool is_own = mixup->meant.member == pass->user;

    if (is_own && meant->is_unique && user->plugin && bound->plugin &&
        user->plugin != bound->plugin &&
        !g_ptr_array_find((GPtrArray *)closure_of_user(pass), mixup->bound.member, NULL))
        return FINDING_SYMBOL_UNIQUE;
    /* With the host or with its own libraries, a plugin shares one on purpose. */
    if (meant->is_unique && meant->size == mixup->bound.definition.size)
        return 0;
    if (are_releases_of_one_library(mixup->meant.member, mixup->bound.member))
        return user->plugin || bound->plugin ? FINDING_SYMBOL_OF_OTHER_RELEASE : 0;
    if (is_own && is_plugin(pass->user) && (user->selected || !is_plugin(mixup->bound.member)))
        return FINDING_SYMBOL_REPLACED;
    if (is_plugin(mixup->bound.member))
        return FINDING_SYMBOL_EXPORTED;
    /* Libraries that came together would be bound to each other in any program. */
    return is_own && user->plugin && user->plugin != bound->plugin ? FINDING_SYMBOL_REPLACED : 0;
}

static void examine_reference(BindingPass *pass, const LinkReference *reference)
{
    Mixup mixup = { .name = reference->name.name,
                    .user = pass->user,
                    .meant = { pass->user, reference->own },
                    .bound = find_bound(pass, reference) };

    if (!mixup.bound.member || mixup.bound.member == pass->user)
        return;
    if (!reference->is_defined)
        mixup.meant = scope_find(closure_of_user(pass), &reference->name);
    if (!mixup.meant.member || mixup.meant.member == mixup.bound.member || is_intended(&mixup))
        return;
    mixup.kind = judge(pass, &mixup);
    if (mixup.kind)
        mixups_add(pass->check, &mixup);
}

static void examine(ProcessCheck *check, ScopeMember *user, const LocalScope *scope, bool lazy_only)
{
    const Module *module = user->load.module;
    Linkage *linkage = module->is_agent ? NULL : image_linkage(module->image);
    const GArray *references = linkage ? linkage_references(linkage) : NULL;

    if (!references || !references->len)
        return;

    g_autofree uint8_t *window = g_malloc(WINDOW_BYTES);
    BindingPass pass = { check, user, scope, .window = window,
                         .last_slot =
                             g_array_index(references, LinkReference, references->len - 1).slot };
    for (guint i = 0; i < references->len; i++)
        if (!lazy_only || g_array_index(references, LinkReference, i).may_be_lazy)
            examine_reference(&pass, &g_array_index(references, LinkReference, i));
    g_clear_pointer(&pass.closure, g_ptr_array_unref);
}

static void examine_new(ProcessCheck *check, ScopeMember *user, const LocalScope *scope)
{
    examine(check, user, scope, false);
}

static void on_linked(ProcessCheck *check, const GPtrArray *loads)
{
    scopes_link(check, loads, examine_new);
}

/* Where the scopes could not foretell a lazy call, its slot shows what became of it. */
static void examine_again(ProcessCheck *check, ScopeMember *user)
{
    if (user && scopes_have_changed(check, user))
        examine(check, user, &(LocalScope){ NULL }, true);
}

/* Before the last handle's dlclose, the thread waits until this note has been read. */
static void note_closing(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    ScopeMember *closed = scopes_member_at(check, note->payload.handle.inside);

    if (!closed || note->payload.handle.open > 1 || !scopes_have_changed(check, closed))
        return;

    g_autoptr(GPtrArray) closure = scopes_closure(check, closed);
    for (guint i = 0; i < closure->len; i++)
        if (((ScopeMember *)closure->pdata[i])->load.module->plugin == closed->load.module)
            examine_again(check, closure->pdata[i]);
}

static void on_exiting(ProcessCheck *check, ExitStage stage)
{
    for (guint i = 0; stage == EXIT_FINISHED && i < check->instances->len; i++) {
        const LoadInstance *instance = check->instances->pdata[i];

        if (!instance->inherited)
            examine_again(check, scopes_member_at(check, instance->load.start));
    }
}

const CheckHandlers bindings_check = {
    .start = start_check,
    .note[NOTE_CLOSING] = note_closing,
    .linked = on_linked,
    .exiting = on_exiting,
};
