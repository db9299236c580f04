#include "recorder/features/unload/bindings/mixups.h"

#include <inttypes.h>
#include <string.h>

enum { SYMBOLS_NAMED = 8 };

typedef struct {
    const char *name; /* mangled */
    uint64_t meant_address, meant_size;
    uint64_t bound_address, bound_size;
    bool is_function, is_thread_local;
    bool is_on_crash_stack;
} MixedSymbol;

typedef struct {
    FindingKind kind;
    Module *user, *meant, *bound;
    Blame blame;
    GHashTable *symbols; /* name -> MixedSymbol */
    StackId crash;       /* one that the pair may have caused */
} MixedPair;

typedef struct Mixups {
    GHashTable *pairs; /* a set of MixedPair */
} Mixups;

static guint hash_pair(const void *data)
{
    const MixedPair *pair = data;

    return pair->user->index * 0x9e3779b1U + pair->bound->index;
}

static gboolean same_pair(const void *a, const void *b)
{
    const MixedPair *one = a, *other = b;

    return one->kind == other->kind && one->user == other->user && one->meant == other->meant &&
           one->bound == other->bound;
}

static void free_pair(void *pair)
{
    g_hash_table_unref(((MixedPair *)pair)->symbols);
    g_free(pair);
}

static void start_check(ProcessCheck *check)
{
    check->mixups = check_new_state(check, sizeof(Mixups));
    check->mixups->pairs =
        check_own(check, g_hash_table_new_full(hash_pair, same_pair, free_pair, NULL),
                  (GDestroyNotify)g_hash_table_unref);
}

void mixups_add(ProcessCheck *check, const Mixup *mixup)
{
    const LinkDefinition *meant = &mixup->meant.definition, *bound = &mixup->bound.definition;
    MixedPair key = { mixup->kind, mixup->user->load.module, mixup->meant.member->load.module,
                      mixup->bound.member->load.module };
    MixedPair *pair = g_hash_table_lookup(check->mixups->pairs, &key);

    if (!pair) {
        Module *plugin = key.kind == FINDING_SYMBOL_EXPORTED || !key.user->plugin
                             ? key.bound->plugin
                             : key.user->plugin;

        key.blame = check_blame(check, plugin, clock_now());
        key.symbols = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        pair = g_memdup2(&key, sizeof key);
        g_hash_table_add(check->mixups->pairs, pair);
    }
    if (g_hash_table_contains(pair->symbols, mixup->name))
        return;

    const MixedSymbol symbol = { check_text(check, "%s", mixup->name),
                                 meant->address,
                                 meant->size,
                                 bound->address,
                                 bound->size,
                                 meant->is_function && bound->is_function,
                                 meant->is_thread_local || bound->is_thread_local };
    g_hash_table_insert(pair->symbols, (char *)symbol.name, g_memdup2(&symbol, sizeof symbol));
}

static bool sizes_differ(const MixedSymbol *symbol)
{
    return symbol->meant_size && symbol->bound_size && symbol->meant_size != symbol->bound_size;
}

/* The size of a function also depends on how it was compiled. That of a variable is its type's. */
static bool is_surely_harmful(const MixedSymbol *symbol)
{
    return sizes_differ(symbol) && !symbol->is_function;
}

/* Among equals, a short name tells a reader more. */
static int by_suspicion(const void *a, const void *b)
{
    const MixedSymbol *one = a, *other = b;

    return other->is_on_crash_stack - one->is_on_crash_stack
               ?: is_surely_harmful(other) - is_surely_harmful(one)
               ?: sizes_differ(other) - sizes_differ(one)
               ?: (int)strlen(one->name) - (int)strlen(other->name)
               ?: strcmp(one->name, other->name);
}

static GList *sorted_symbols(const MixedPair *pair)
{
    return g_list_sort(g_hash_table_get_values(pair->symbols), by_suspicion);
}

/* "`a` (8 B, not 16 B), `b` and 3 more" */
static const char *describe_symbols(ProcessCheck *check, const MixedPair *pair)
{
    const unsigned count = g_hash_table_size(pair->symbols);
    g_autoptr(GList) sorted = sorted_symbols(pair);
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned named = 0;

    for (const GList *each = sorted; each && named < SYMBOLS_NAMED; each = each->next, named++) {
        const MixedSymbol *symbol = each->data;
        g_autofree char *name = demangle(symbol->name);

        g_string_append_printf(text, "%s`%s`", !named ? "" : each->next ? ", " : " and ", name);
        if (sizes_differ(symbol))
            g_string_append_printf(text, " (%" PRIu64 " B, not %" PRIu64 " B)", symbol->bound_size,
                                   symbol->meant_size);
    }
    if (named < count)
        g_string_append_printf(text, " and %u more", count - named);
    return check_text(check, "%s", text->str);
}

/* The file's name, or its path where that alone tells it from `other`. */
static const char *name_beside(const Module *module, const Module *other)
{
    return strcmp(basename(module->path), basename(other->path)) == 0 ? module->path
                                                                      : basename(module->path);
}

static const char *describe_modules(ProcessCheck *check, const MixedPair *pair)
{
    const char *user = name_beside(pair->user, pair->bound);
    const char *bound = strcmp(pair->user->path, pair->bound->path) == 0
                            ? "an earlier load of it"
                            : name_beside(pair->bound, pair->meant);

    if (pair->kind == FINDING_SYMBOL_UNIQUE)
        return check_text(check, "%s shares with %s", user, bound);
    if (pair->meant == pair->user)
        return check_text(check, "%s is bound to %s, and not to itself,", user, bound);
    return check_text(check, "%s is bound to %s, and not to %s,", user, bound,
                      name_beside(pair->meant, pair->bound));
}

static StackId place_of(const ProcessCheck *check, Module *module, const MixedSymbol *symbol,
                        uint64_t address)
{
    Stacks *stacks = check->context->stacks;

    if (!symbol->is_thread_local)
        return stacks_push(stacks, (StackId){ 0 }, stacks_frame(stacks, module, address));

    /* Its address is an offset in each thread's storage, and no place in the file. */
    g_autofree char *name = demangle(symbol->name);
    const FrameId frame = stacks_new_frame(stacks, module, 0);
    stacks_name_frame(stacks, frame, name);
    return stacks_push(stacks, (StackId){ 0 }, frame);
}

static void write_pair(ProcessCheck *check, const MixedPair *pair)
{
    g_autoptr(GList) sorted = sorted_symbols(pair);
    const MixedSymbol *first = sorted->data, *symbol;
    const StackId meant = place_of(check, pair->meant, first, first->meant_address);
    const StackId bound = place_of(check, pair->bound, first, first->bound_address);
    const bool blames_bound = pair->kind == FINDING_SYMBOL_EXPORTED;
    PendingFinding finding = { pair->kind,
                               pair->blame,
                               blames_bound ? bound : meant,
                               blames_bound ? meant : bound,
                               .count = g_hash_table_size(pair->symbols),
                               .subject = describe_symbols(check, pair),
                               .detail = describe_modules(check, pair),
                               .more_stacks =
                                   &(LabelledStack){ "the host then crashed", pair->crash },
                               .more_stack_count = 1 };

    finding.blame.flags = FINDING_UNSURE;
    FOR_EACH_VALUE(symbol, pair->symbols)
        if (is_surely_harmful(symbol))
            finding.blame.flags = 0;
    check_write_finding(check, &finding);
}

static int by_modules(const void *a, const void *b)
{
    const MixedPair *one = a, *other = b;

    return strcmp(one->user->path, other->user->path)
               ?: strcmp(one->bound->path, other->bound->path)
               ?: strcmp(one->meant->path, other->meant->path)
               ?: (int)one->kind - (int)other->kind;
}

static GList *sorted_pairs(const ProcessCheck *check)
{
    return g_list_sort(g_hash_table_get_keys(check->mixups->pairs), by_modules);
}

static void write_pairs(ProcessCheck *check)
{
    g_autoptr(GList) pairs = sorted_pairs(check);

    for (const GList *each = pairs; each; each = each->next)
        write_pair(check, each->data);
}

static bool mark_if_inside(const MixedPair *pair, const Frame *frame)
{
    MixedSymbol *symbol;
    bool found = false;

    FOR_EACH_VALUE(symbol, pair->symbols) {
        if (symbol->is_function && frame->address - symbol->bound_address < symbol->bound_size)
            found = symbol->is_on_crash_stack = true;
    }
    return found;
}

/* Whether the stack has a function that was called by mistake, or code that is misled: that of the
 * user, or of a plugin or library whose variable is shared. The program is on every stack. */
static bool is_involved(const ProcessCheck *check, const MixedPair *pair, StackId stack)
{
    const Stacks *stacks = check->context->stacks;
    bool found = false;

    for (; stack.value; stack = stacks_parent(stacks, stack)) {
        const Frame *frame = stacks_get_frame(stacks, stacks_leaf(stacks, stack));

        if (frame->module == pair->bound)
            found |=
                mark_if_inside(pair, frame) || !(image_facts(pair->bound->image)->interpreter ||
                                                 module_has(pair->bound, TRAIT_LIBC_PART));
        else
            found |= frame->module == pair->user || frame->module == pair->blame.plugin;
    }
    return found;
}

static void connect_crash(ProcessCheck *check, const CrashSite *crash)
{
    g_autoptr(GList) pairs = crash->cause == CRASH_SENT ? NULL : sorted_pairs(check);

    for (const GList *each = pairs; each; each = each->next) {
        MixedPair *pair = each->data;

        if (!is_involved(check, pair, crash->stack))
            continue;
        pair->crash = crash->stack;
        if (!check->crash_note)
            check->crash_note = check_text(
                check, "a possible cause is that %s %s%s", describe_modules(check, pair),
                pair->kind == FINDING_SYMBOL_UNIQUE ? "" : "for ", describe_symbols(check, pair));
    }
}

const CheckHandlers mixups_check = {
    .start = start_check,
    .crashed = connect_crash,
    .stopped = write_pairs,
};
