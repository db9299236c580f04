/* Judges the bad frees and writes that the agent has found: whether a plugin is to blame, and
 * which. */
#include "wire/misuse.h"

#include "recorder/features/unload/misuse/poison.h"
#include "recorder/modules/allocators.h"
#include "recorder/os/procfs.h"
#include "recorder/scan/memory.h"

/* The set holds the threads whose latest note was blamed on a plugin, and texts for the pairs of
 * stacks that only seem mismatched. */
static void start_check(ProcessCheck *check)
{
    check->misuse = check_new_table(check, NULL);
}

static uint64_t is_blamed(ProcessCheck *check, const AgentRequest *request)
{
    return g_hash_table_remove(check->misuse, request->thread);
}

typedef struct {
    ProcessCheck *check;
    const BlockStory *target;
} PointerQuery;

static bool points_to_target(const PointerQuery *query, uint64_t start, uint64_t size)
{
    enum { MOST_BYTES = 1 << 20 };
    const unsigned word = check_word_size(query->check);
    g_autofree uint8_t *bytes = g_malloc(MIN(size, MOST_BYTES));
    const size_t length = procfs_read_memory(address_space_memory(query->check->process->space),
                                             start, MIN(size, MOST_BYTES), bytes);

    for (size_t at = -start % word; at + word <= length; at += word)
        if (memory_decode(bytes + at, word) - query->target->start < query->target->size)
            return true;
    return false;
}

static bool is_holder(const BlockStory *block, const void *query)
{
    return points_to_target(query, block->start, block->size);
}

/* A plugin that has kept a pointer to the host's block, in a static or in a block of its own. */
static Module *find_holder(ProcessCheck *check, const BlockStory *target)
{
    const PointerQuery query = { check, target };
    unsigned count;

    for (guint i = 0; i < check->instances->len; i++) {
        const Load *load = &((const LoadInstance *)check->instances->pdata[i])->load;
        const ImageFacts *facts = load->module->image ? image_facts(load->module->image) : NULL;

        for (unsigned j = 0; facts && j < facts->segment_count; j++)
            if (facts->segments[j].writable &&
                points_to_target(&query, load->bias + facts->segments[j].address,
                                 facts->segments[j].size))
                return load->module->plugin;
    }
    return stacks_plugin(check->context->stacks,
                         block_story_find_live(check, is_holder, &query, &count).allocated);
}

/* The write was not seen, only what it left. */
static Module *find_writer(ProcessCheck *check, const MisuseNote *note, const BlockStory *block)
{
    const Stacks *stacks = check->context->stacks;

    if (note->flags & MISUSE_PLUGINS_BLOCK)
        return stacks_plugin(stacks, block->allocated) ?: stacks_plugin(stacks, block->freed);
    if (note->flags & MISUSE_PLUGINS_CALL && note->kind == MISUSE_OVERFLOW)
        return stacks_plugin(stacks, block->freed);
    return block->start ? find_holder(check, block) : NULL;
}

static const char *name_function(ProcessCheck *check, StackId stack)
{
    const Stacks *stacks = check->context->stacks;
    const Frame *frame = stack.value ? stacks_get_frame(stacks, stacks_leaf(stacks, stack)) : NULL;

    return frame && frame->module && frame->module->image
               ? check_symbol_name(check, frame->module, frame->address)
               : "an unknown function";
}

/* Without the pad or the quarantine, such a write lands on the allocator's own data, and may have
 * ended the host. Any other stays as harmless as it is without us. */
static void report_unclaimed(ProcessCheck *check, const MisuseNote *note, const BlockStory *block)
{
    if (note->kind == MISUSE_LATE_WRITE &&
        (!note->address || note->address >= note->block + check_word_size(check)))
        return;
    emitter_blind_spot(check->context->emitter, BLIND_HEAP_DAMAGE,
                       "a block that the host allocated in %s was written %s, which corrupts the "
                       "heap, and nothing shows whether a plugin did that. Run the host under "
                       "Memcheck to see the write",
                       name_function(check, block->allocated),
                       note->kind == MISUSE_OVERFLOW ? "out of bounds" : "after its free");
}

static void judge_write(ProcessCheck *check, const MisuseNote *note, Misuse *misuse)
{
    const bool is_late = note->flags & MISUSE_IS_FREED;

    misuse->detail = misuse_describe_place(check, &misuse->block, note->address);
    if (note->kind == MISUSE_WRITING) {
        misuse->kind = is_late ? FINDING_WRITE_TO_FREED : FINDING_WRITE_OUTSIDE;
        misuse->culprit = stacks_plugin(check->context->stacks, misuse->stack);
        return;
    }
    misuse->kind = is_late ? FINDING_LATE_WRITE : FINDING_OVERFLOW;
    misuse->culprit = find_writer(check, note, &misuse->block);
    if (!misuse->culprit)
        report_unclaimed(check, note, &misuse->block);
}

/* Operators that a module has to itself call malloc and free, and the agent sees only that. A
 * stripped module gives them away by the name of what operator new throws. */
static bool has_own_operators(const ProcessCheck *check, StackId stack)
{
    const Stacks *stacks = check->context->stacks;
    const Module *module =
        stack.value ? stacks_get_frame(stacks, stacks_leaf(stacks, stack))->module : NULL;
    const char *new_symbol = check_word_size(check) == 8 ? "_Znwm" : "_Znwj";
    ImageSymbol symbol;

    if (!module || !module->image || module_has(module, TRAIT_LIBC_PART))
        return !module;
    return image_find_symbol(module->image, new_symbol, &symbol) ||
           image_find_symbol(module->image, "_ZdlPv", &symbol) ||
           (!image_imports(module->image, new_symbol) &&
            image_has_text(module->image, "St9bad_alloc"));
}

static void judge_mismatch(ProcessCheck *check, const MisuseNote *note, Misuse *misuse)
{
    static const char *const makers[] = { "", "malloc", "new", "new[]" };
    static const char *const freers[] = { "", "free", "delete", "delete[]" };
    const CallFamily made = note->families / CALL_FAMILY_COUNT % CALL_FAMILY_COUNT;
    const CallFamily freed = note->families % CALL_FAMILY_COUNT;
    const char *key =
        check_text(check, "%u %u", misuse->block.allocated.value, misuse->stack.value);

    misuse->kind = FINDING_MISMATCHED_FREE;
    misuse->detail = check_text(check, "from `%s` is freed with `%s`", makers[made], freers[freed]);
    /* A pair that is passed over is remembered, since finding that out reads a whole module. */
    if (g_hash_table_contains(check->misuse, key) ||
        (made == CALLS_MALLOC && has_own_operators(check, misuse->block.allocated)) ||
        (freed == CALLS_MALLOC && has_own_operators(check, misuse->stack))) {
        g_hash_table_add(check->misuse, (void *)key);
        misuse->culprit = NULL;
    }
}

static const char *describe_stray(ProcessCheck *check, const MisuseNote *note, const Misuse *misuse)
{
    const Load *load = address_space_load_at(check->process->space, note->address);

    if (note->block)
        return check_text(check, "an address %s a block",
                          misuse_describe_place(check, &misuse->block, note->address));
    if (load && load->module->image && !check_has_symbol(load->module, note->address - load->bias))
        return check_text(check, "the address of a literal or static at %s",
                          check_name_in(check, load, note->address));
    if (load && load->module->image)
        return check_text(check, "the address of the static `%s`",
                          check_name_in(check, load, note->address));
    return note->flags & MISUSE_ON_STACK ? "an address on the stack"
                                         : "an address that malloc never gave";
}

static void judge_invalid_free(ProcessCheck *check, const MisuseNote *note, Misuse *misuse)
{
    const PoisonLayout layout = poison_layout(check_word_size(check));
    const BlockStory pools = block_story_at(check, note->address);

    if (poison_near(layout, note->address) == note->address) {
        misuse_explain_poison(check, note->address, "free is given", misuse);
    } else if (pools.start && pools.freed.value == misuse->stack.value) {
        /* The recorder follows allocators that the agent does not check. */
        misuse->kind = FINDING_FOREIGN_FREE;
        misuse->block = pools;
    } else {
        misuse->kind = FINDING_INVALID_FREE;
        misuse->detail = describe_stray(check, note, misuse);
    }
    misuse->culprit = misuse_find_culprit(check, misuse->stack, &misuse->block);
}

static void note_misuse(ProcessCheck *check, Thread *thread, const AgentNote *sent)
{
    const MisuseNote *note = &sent->payload.misuse;
    Misuse misuse = { FINDING_DOUBLE_FREE, .block = block_story_at(check, note->block),
                      sent->stack };

    if (!misuse.block.start)
        misuse.block = (BlockStory){ note->block, note->size };
    misuse.culprit = misuse_find_culprit(check, misuse.stack, &misuse.block);
    if (note->kind == MISUSE_INVALID_FREE)
        judge_invalid_free(check, note, &misuse);
    else if (note->kind == MISUSE_MISMATCHED_FREE)
        judge_mismatch(check, note, &misuse);
    else if (note->kind == MISUSE_WRONG_HEAP)
        misuse.kind = FINDING_WRONG_HEAP;
    else if (note->kind != MISUSE_DOUBLE_FREE)
        judge_write(check, note, &misuse);

    g_hash_table_remove(check->misuse, thread);
    if (misuse.culprit) {
        g_hash_table_add(check->misuse, thread);
        misuse_write(check, &misuse);
    }
}

/* The agent cannot stand in front of a malloc that is linked into the program, and keeps out of a
 * sanitizer's way. AddressSanitizer makes such checks itself. */
static bool prevents_checks(const Module *module)
{
    ImageSymbol symbol;

    if (module->plugin || module->is_agent || module_has(module, TRAIT_LIBC_PART | TRAIT_LOADER) ||
        !module_has(module, TRAIT_EXPORTS_MALLOC))
        return false;
    if (image_find_symbol(module->image, "__sanitizer_get_allocated_size", &symbol))
        return !image_find_symbol(module->image, "__asan_init", &symbol);

    const AllocatorSet linked = module_soname(module) ? 0 : allocators_in_module(module);
    for (unsigned i = 0; i < known_allocator_count; i++)
        if (linked >> i & 1 && known_allocators[i].kind == POOL_KIND_MALLOC)
            return true;
    return false;
}

static void on_stopping(ProcessCheck *check, Ending ending G_GNUC_UNUSED)
{
    if (!g_hash_table_size(check->load_counts))
        return;
    for (EACH_LOAD(load, check->process->space))
        if (prevents_checks(load->module))
            emitter_blind_spot(check->context->emitter, BLIND_UNCHECKED_HEAP,
                               "%s has its own malloc, so bad frees, overflows and uses after free "
                               "were not looked for. Run the host without that allocator, or check "
                               "the plugin by itself with `plugprof cycle`",
                               basename(load->module->path));
}

const CheckHandlers misuse_check = {
    .start = start_check,
    .note[NOTE_MISUSE] = note_misuse,
    .request[REQUEST_IS_BLAMED] = is_blamed,
    .stopping = on_stopping,
};
