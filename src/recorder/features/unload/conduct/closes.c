/* Finds the descriptors that plugins close twice, or that were not theirs to close.
 *
 * A host may hand a descriptor over, and nothing shows that it did. So closing another's descriptor
 * is a finding only with some sign that it was not handed over. */
#include <unistd.h>

#include "recorder/features/unload/conduct/culprit.h"
#include "recorder/features/unload/origin.h"

typedef struct {
    Blame blame; /* with no plugin, it is the host's */
    StackId stack;
    StackId opened; /* what it closed; empty if that was not seen */
} Close;

/* One number. */
typedef struct {
    bool is_open, was_opened;
    StackId opened;
    Close latest, earlier;
    Close own;      /* the latest by which a plugin closed what it had opened */
    Close foreign;  /* the latest by which a plugin closed what another had opened */
    bool is_reused; /* since that one */
    uint64_t inode; /* of a standard stream that a plugin has closed */
} Descriptor;

/* A finding that waits for the end of the process. */
typedef struct {
    FindingKind kind;
    unsigned number;
    Close close;
    LabelledStack witness;
    const char *reason;
    bool needs_sweep; /* it stands only if its stack turns out to close numbers blindly */
} BadClose;

typedef struct Closes {
    GHashTable *descriptors; /* number -> Descriptor */
    GHashTable *sweeps;      /* the StackId of each close of a number that was never open */
    GHashTable *findings;    /* see add_finding() -> BadClose */
} Closes;

static void start_check(ProcessCheck *check)
{
    check->closes = check_new_state(check, sizeof(Closes));
    *check->closes =
        (Closes){ check_new_table(check, g_free), check_new_table(check, NULL),
                  check_own(check, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                            (GDestroyNotify)g_hash_table_unref) };
}

static Descriptor *find_descriptor(const ProcessCheck *check, uint64_t number)
{
    return g_hash_table_lookup(check->closes->descriptors, (void *)number);
}

static Descriptor *descriptor_of(const ProcessCheck *check, uint64_t number)
{
    Descriptor *descriptor = find_descriptor(check, number);

    if (!descriptor) {
        descriptor = g_new0(Descriptor, 1);
        descriptor->is_open = descriptor->was_opened = number <= STDERR_FILENO;
        g_hash_table_insert(check->closes->descriptors, (void *)number, descriptor);
    }
    return descriptor;
}

/* One for each place, load and reason. */
static void add_finding(const ProcessCheck *check, const BadClose *finding)
{
    char *key = g_strdup_printf("%u %u %s", finding->close.stack.value, finding->close.blame.load,
                                finding->reason);

    if (g_hash_table_contains(check->closes->findings, key))
        g_free(key);
    else
        g_hash_table_insert(check->closes->findings, key, g_memdup2(finding, sizeof *finding));
}

static bool has_plugin(const Stacks *stacks, StackId stack, const Module *plugin)
{
    for (; stack.value; stack = stacks_parent(stacks, stack))
        if (origin_module(stacks, stack) && origin_module(stacks, stack)->plugin == plugin)
            return true;
    return false;
}

/* The loader passes no arguments of the host's to a constructor. */
static bool is_in_constructor(const Stacks *stacks, StackId stack)
{
    bool is_under_loader = false;

    for (; stack.value; stack = stacks_parent(stacks, stack)) {
        const char *function = origin_function(stacks, stack);

        is_under_loader |= origin_is_loader(stacks, stack);
        if (is_under_loader && function &&
            (g_str_has_prefix(function, "dlopen") || g_str_has_prefix(function, "dlclose")))
            return g_str_has_prefix(function, "dlopen");
    }
    return false;
}

/* A line may close descriptors for many callers. So the plugin's callers must be the same too,
 * unless the later one is a destructor. */
static bool repeats(const Stacks *stacks, const Close *first, const Close *later)
{
    StackId one = first->stack, other = later->stack;

    if (first->blame.plugin != later->blame.plugin || first->blame.load != later->blame.load ||
        stacks_leaf(stacks, one).value != stacks_leaf(stacks, other).value)
        return false;
    while (stacks_plugin(stacks, other) &&
           stacks_leaf(stacks, one).value == stacks_leaf(stacks, other).value) {
        one = stacks_parent(stacks, one);
        other = stacks_parent(stacks, other);
    }
    if (!stacks_plugin(stacks, one) && !stacks_plugin(stacks, other))
        return true;
    while (stacks_plugin(stacks, other))
        other = stacks_parent(stacks, other);
    return module_has(origin_module(stacks, other), TRAIT_LOADER | TRAIT_LIBC);
}

static void note_foreign_close(ProcessCheck *check, Descriptor *descriptor, unsigned number)
{
    const Stacks *stacks = check->context->stacks;
    const Close *close = &descriptor->latest, *own = &descriptor->own;
    BadClose finding = { FINDING_FOREIGN_CLOSE, number, *close };

    descriptor->foreign = *close;
    descriptor->is_reused = false;
    if (number <= STDERR_FILENO)
        return;
    if (is_in_constructor(stacks, close->stack)) {
        finding.reason = "a constructor is handed no descriptor";
    } else if (repeats(stacks, own, close)) {
        finding.kind = FINDING_POSSIBLE_CLOSE;
        finding.witness = (LabelledStack){ "first closed", own->stack };
        finding.reason = "the same line had closed a descriptor of the plugin's with that number, "
                         "which was then given out again";
    } else {
        finding.reason = "it closes numbers without knowing whether they are open";
        finding.needs_sweep = true;
    }
    add_finding(check, &finding);
}

static void close_descriptor(ProcessCheck *check, unsigned number, StackId stack, uint64_t inode)
{
    Descriptor *descriptor = descriptor_of(check, number);
    Module *plugin = culprit_of(check, stack);
    const bool was_open = descriptor->is_open;

    descriptor->earlier = descriptor->latest;
    descriptor->latest = (Close){ plugin ? check_blame(check, plugin, clock_now()) : (Blame){ 0 },
                                  stack, descriptor->opened };
    descriptor->is_open = false;
    if (!plugin || !was_open)
        return;
    if (has_plugin(check->context->stacks, descriptor->opened, plugin)) {
        descriptor->own = descriptor->latest;
    } else if (number > STDERR_FILENO || (inode && !descriptor->inode)) {
        descriptor->inode = inode;
        note_foreign_close(check, descriptor, number);
    }
}

static void note_released(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    const ResourceNote *resource = &note->payload.resource;

    if (resource->kind == RESOURCE_DESCRIPTOR)
        close_descriptor(check, (unsigned)resource->id, note->stack, resource->extra);
}

static void note_range_closed(ProcessCheck *check, Thread *thread G_GNUC_UNUSED,
                              const AgentNote *note)
{
    const RangeNote *range = &note->payload.range;
    g_autoptr(GList) numbers = g_hash_table_get_keys(check->closes->descriptors);

    if (range->size > 1)
        g_hash_table_add(check->closes->sweeps, GUINT_TO_POINTER(note->stack.value));
    for (const GList *each = numbers; each; each = each->next) {
        const uint64_t number = (uint64_t)each->data;

        if (number - range->start < range->size && find_descriptor(check, number)->is_open)
            close_descriptor(check, (unsigned)number, note->stack, 0);
    }
}

static void note_opened(ProcessCheck *check, uint64_t number, uint64_t inode, StackId stack)
{
    Descriptor *descriptor = descriptor_of(check, number);
    const bool is_put_back = descriptor->inode && inode == descriptor->inode &&
                             stacks_plugin(check->context->stacks, stack);

    descriptor->is_open = descriptor->was_opened = descriptor->is_reused = true;
    descriptor->opened = is_put_back ? descriptor->foreign.opened : stack;
    if (is_put_back) {
        descriptor->inode = 0;
        descriptor->foreign = (Close){ 0 };
    }
}

static void note_acquired(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    const ResourceNote *resource = &note->payload.resource;

    if (resource->kind == RESOURCE_DESCRIPTOR)
        note_opened(check, resource->id, resource->extra, note->stack);
}

/* A standard stream stays its owner's when it is redirected, which comes with no stack. */
static void note_redirected(ProcessCheck *check, Thread *thread G_GNUC_UNUSED,
                            const AgentNote *note)
{
    const DescriptorNote *redirected = &note->payload.descriptor;

    if (redirected->number <= STDERR_FILENO && note->stack.value)
        note_opened(check, redirected->number, redirected->inode, note->stack);
}

static void note_failed_close(ProcessCheck *check, Descriptor *descriptor, unsigned number)
{
    const Close *close = &descriptor->latest, *first = &descriptor->earlier;
    BadClose finding = { FINDING_DOUBLE_CLOSE, number, *close, { "first closed", first->stack } };

    if (!descriptor->was_opened && first->stack.value != close->stack.value)
        g_hash_table_add(check->closes->sweeps, GUINT_TO_POINTER(close->stack.value));
    if (!close->blame.plugin)
        return;
    if (!first->stack.value) {
        finding.kind = FINDING_POSSIBLE_CLOSE;
        finding.reason = "that number was not open, but in another run it may be";
    } else {
        finding.reason = first->blame.plugin == close->blame.plugin
                             ? "the plugin had closed it before"
                             : "other code had closed it before";
    }
    add_finding(check, &finding);
}

static void note_bad_descriptor(ProcessCheck *check, Thread *thread G_GNUC_UNUSED,
                                const AgentNote *note)
{
    const FailureNote *failure = &note->payload.failure;
    Descriptor *descriptor = find_descriptor(check, failure->number);

    if (!descriptor || descriptor->is_open)
        return;
    if (failure->is_close)
        note_failed_close(check, descriptor, (unsigned)failure->number);

    const Close *foreign = &descriptor->foreign;
    if (!foreign->blame.plugin || failure->number <= STDERR_FILENO ||
        culprit_of(check, note->stack) == foreign->blame.plugin)
        return;
    add_finding(check,
                &(BadClose){ descriptor->is_reused ? FINDING_POSSIBLE_CLOSE : FINDING_FOREIGN_CLOSE,
                             (unsigned)failure->number,
                             *foreign,
                             { failure->is_close ? "closed by its owner" : "used", note->stack },
                             descriptor->is_reused
                                 ? "the number was given out again, and a later call failed on it"
                                 : "its owner's next call failed with EBADF" });
}

static bool is_sweep(const ProcessCheck *check, StackId stack)
{
    return g_hash_table_contains(check->closes->sweeps, GUINT_TO_POINTER(stack.value));
}

static void write_finding(ProcessCheck *check, const BadClose *bad)
{
    const LabelledStack opened = { "opened", bad->close.opened };
    const LabelledStack stacks[] = { bad->witness, opened };
    PendingFinding finding = { bad->kind,
                               bad->close.blame,
                               bad->close.stack,
                               .count = 1,
                               .subject = check_text(check, "descriptor %u", bad->number),
                               .detail = bad->reason,
                               .more_stacks = stacks,
                               .more_stack_count = G_N_ELEMENTS(stacks) };

    if (culprit_was_asked(check, finding.stack, "POSIX::close unistd closerange closefrom", false))
        finding.blame.exemption = EXEMPTION_ASKED_FOR;
    check_write_finding(check, &finding);
}

/* A host that closes numbers blindly shows nothing by failing. */
static bool stands(const ProcessCheck *check, const BadClose *bad)
{
    if (bad->needs_sweep)
        return is_sweep(check, bad->close.stack);
    return !is_sweep(check, bad->witness.stack) ||
           bad->witness.stack.value == bad->close.stack.value;
}

static void write_findings(ProcessCheck *check, Ending ending)
{
    const BadClose *bad;

    for (unsigned number = 0; number <= STDERR_FILENO && ending != ENDING_EXEC; number++) {
        const Descriptor *descriptor = find_descriptor(check, number);

        if (descriptor && descriptor->inode)
            write_finding(check,
                          &(BadClose){ FINDING_FOREIGN_CLOSE, number, descriptor->foreign,
                                       .reason = "it is one of the host's standard streams" });
    }
    /* An error comes first, and hides a warning on the same place. */
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    FOR_EACH_VALUE(bad, check->closes->findings)
        if (bad->kind != FINDING_POSSIBLE_CLOSE && stands(check, bad)) {
            g_hash_table_add(places, GUINT_TO_POINTER(bad->close.stack.value));
            write_finding(check, bad);
        }
    FOR_EACH_VALUE(bad, check->closes->findings)
        if (bad->kind == FINDING_POSSIBLE_CLOSE && stands(check, bad) &&
            !g_hash_table_contains(places, GUINT_TO_POINTER(bad->close.stack.value)))
            write_finding(check, bad);
}

static void inherit_descriptor(void *number, void *value, void *child)
{
    const Descriptor *parents = value;
    const Descriptor copy = { parents->is_open, parents->was_opened, parents->opened };

    g_hash_table_insert(((ProcessCheck *)child)->closes->descriptors, number,
                        g_memdup2(&copy, sizeof copy));
}

static void inherit(ProcessCheck *child, const ProcessCheck *parent)
{
    g_hash_table_foreach(parent->closes->descriptors, inherit_descriptor, child);
}

const CheckHandlers closes_check = {
    .start = start_check,
    .inherit = inherit,
    .note[NOTE_ACQUIRED] = note_acquired,
    .note[NOTE_RELEASED] = note_released,
    .note[NOTE_REDIRECTED] = note_redirected,
    .note[NOTE_RANGE_CLOSED] = note_range_closed,
    .note[NOTE_BAD_DESCRIPTOR] = note_bad_descriptor,
    .stopping = write_findings,
};
