#include "agent/walk/walker.h"

enum {
    WORD = sizeof(uintptr_t),
    /* Extending the cached prefix costs as much as a walk, and inner frames seldom last. */
    FRAMES_BETWEEN_GROWTHS = 128,
};

#define HASH_BASE UINT64_C(0x9e3779b97f4a7c15)
#define SEED_STEP UINT64_C(0xd6e8feb86659fd93)

typedef enum { WALK_PLAIN, WALK_UNUSUAL, WALK_TRUNCATED } WalkOutcome;

typedef struct {
    unsigned kept;  /* frames at the root that the prefix supplies */
    unsigned fresh; /* frames that were walked */
    uint64_t hash;  /* of those, by Horner's rule: the leaf's term ends up highest */
    WalkOutcome outcome;
} Walk;

void walker_note_initial_thread(void)
{
    bounds_note_initial_thread();
}

void walker_init(Walker *walker, ChannelWriter *channel)
{
    bounds_init(&walker->bounds, channel);
    walker->other_bounds = (StackBounds){ 0 };
    walker_forget(walker);
}

void walker_forget(Walker *walker)
{
    /* No hash in the slots will come again. */
    walker->hashes[0] = (PrefixHash){ walker->hashes[0].sum + SEED_STEP, HASH_BASE };
    walker->prefix_depth = 0;
    walker->sent_depth = 0;
}

void walker_recover(Walker *walker)
{
    rules_clear_cache(&walker->rules);
    walker_forget(walker);
}

static inline uintptr_t word_at(uintptr_t address)
{
    return *(const volatile uintptr_t *)address;
}

static inline uintptr_t pc_source_of(const WalkedFrame *frame)
{
    return ARCH_HAS_LINK_REGISTER ? frame->pc_source : frame->sp - WORD;
}

static inline bool is_intact(const WalkedFrame *frame)
{
    if (arch_strip_signature(word_at(pc_source_of(frame))) != frame->pc)
        return false;
    return !frame->fp || (word_at(frame->fp_source) == frame->fp &&
                          (ARCH_HAS_LINK_REGISTER || !frame->sp_source ||
                           word_at(frame->sp_source) == frame[-1].sp));
}

/* Whether a walk that has come to `sp` can reuse the cached prefix: it is at one of the first
 * `*kept` frames, and all the words that were read from there to the root are still in place.
 * Lowers `*kept` to that frame, or past those that can no longer match.
 *
 * These are the very loads that the walk would make, in its order, and so they are as safe. But
 * they do not depend on each other, and so cost far less. */
static inline bool matches_prefix(const WalkedFrame *prefix, unsigned *kept, uintptr_t sp,
                                  uintptr_t fp_source, uintptr_t pc_source)
{
    while (*kept && prefix[*kept - 1].sp < sp)
        --*kept;
    if (!*kept || prefix[*kept - 1].sp != sp || prefix[*kept - 1].fp_source != fp_source ||
        pc_source_of(&prefix[*kept - 1]) != pc_source)
        return false;
    for (const WalkedFrame *frame = prefix + *kept; frame-- > prefix;) {
        if (!is_intact(frame)) {
            *kept = (unsigned)(frame - prefix);
            return false;
        }
    }
    return true;
}

/* The caller's sp, for a rule that hangs on the frame pointer; 0 for any other. */
static inline uintptr_t follow_frame_pointer(WalkedFrame *frame, const UnwindRule *rule,
                                             const StackWindow *window, uintptr_t *fp_source)
{
    if (!bounds_hold(window, frame->fp_source) || !(frame->fp = word_at(frame->fp_source)))
        return 0;

    const uintptr_t place = frame->fp + (uintptr_t)(intptr_t)rule->offset;
    if (ARCH_HAS_LINK_REGISTER || rule->kind != RULE_FP_DEREF)
        return rule->kind == RULE_FP ? place : 0;
    *fp_source = frame->fp;
    frame->sp_source = place;
    return bounds_hold(window, place) ? word_at(place) : 0;
}

/* The walk for plain frames on the thread's own stack: unwind_step() with all that those do not
 * need left out. It stops early when the outer frames match the cached prefix. False if the
 * stack needs walk_general(). */
static inline bool walk_fast(Walker *walker, ChannelWriter *channel, const uintptr_t *start,
                             Walk *walk)
{
    const StackWindow window = walker_window(walker, (uintptr_t)start);
    const uintptr_t top = window.start + window.size;
    uintptr_t sp = walker_sp_of_caller(walker, channel, start);
    uintptr_t fp_source = (uintptr_t)start, pc_source = (uintptr_t)(start + 1);
    uintptr_t limit = 0; /* below this sp lies neither the prefix nor the stack's end */
    uint64_t hash = 0;

    if (UNLIKELY(!window.size))
        return false;
    if (UNLIKELY(top != walker->prefix_top)) {
        walker->prefix_top = top;
        walker->prefix_depth = 0;
    }

    unsigned kept = walker->prefix_depth;
    for (WalkedFrame *frame = walker->fresh; frame < walker->fresh + UNWIND_MAX_DEPTH; frame++) {
        if (UNLIKELY(sp >= limit)) {
            if (matches_prefix(walker->prefix, &kept, sp, fp_source, pc_source)) {
                *walk = (Walk){ kept, (unsigned)(frame - walker->fresh), hash };
                return walk->kept + walk->fresh <= UNWIND_MAX_DEPTH;
            }
            if (sp > top)
                return false;
            limit = kept ? walker->prefix[kept - 1].sp : top;
        }

        const uintptr_t pc = arch_strip_signature(word_at(pc_source));
        const UnwindRule *rule = rules_find_cached(&walker->rules, channel, pc);
        uintptr_t caller = sp + (uintptr_t)(intptr_t)rule->offset;

        *frame =
            (WalkedFrame){ sp, pc, fp_source, .pc_source = ARCH_HAS_LINK_REGISTER ? pc_source : 0 };
        hash = hash * HASH_BASE + pc;
        if (UNLIKELY(rule->kind != RULE_SP)) {
            if (rule->kind == RULE_OUTERMOST) {
                *walk = (Walk){ 0, (unsigned)(frame - walker->fresh) + 1, hash };
                return true;
            }
            caller = follow_frame_pointer(frame, rule, &window, &fp_source);
        }
        if (UNLIKELY(caller <= sp))
            return false;
        sp = caller;

        const SavedSlots slots = unwind_rule_slots(*rule);
        const uintptr_t saved = sp + (uintptr_t)word_of_slot(slots.fp) * WORD;
        pc_source = sp + (uintptr_t)slots.return_address * WORD;
        if (ARCH_HAS_LINK_REGISTER && (!slots.return_address || !bounds_hold(&window, pc_source)))
            return false;
        fp_source = UNPREDICTABLE(slots.fp != 0) ? saved : fp_source;
    }
    return false;
}

/* The walk for everything else: signal frames, fibers, rare rules, stacks that stop short. */
static __attribute__((noinline)) Walk walk_general(Walker *walker, ChannelWriter *channel,
                                                   const uintptr_t *start)
{
    UnwindState state = walker_state_of_caller(walker, channel, start);
    StackWindow window = walker_window(walker, state.sp);
    Walk walk = { .outcome = WALK_TRUNCATED };

    while (walk.fresh < UNWIND_MAX_DEPTH && (state.pc || state.interrupted)) {
        const uintptr_t pc = unwind_location(&state) + 1;
        const UnwindRule rule = walker_rule_for(walker, channel, &state);

        if (rule.kind == RULE_NOT_CODE)
            break;
        walker->fresh[walk.fresh++].pc = pc;
        walk.hash = walk.hash * HASH_BASE + pc;
        if (rule.kind == RULE_OUTERMOST)
            walk.outcome = WALK_UNUSUAL;
        if (!unwind_step(&state, rule, WORD, bounds_read, &window))
            break;
    }
    return walk;
}

/* Makes the whole stack the cached prefix. */
static void cache_as_prefix(Walker *walker, const Walk *walk)
{
    PrefixHash hash = walker->hashes[walk->kept];
    unsigned depth = walk->kept;

    for (unsigned i = walk->fresh; i-- > 0;) {
        walker->prefix[depth] = walker->fresh[i];
        hash = (PrefixHash){ hash.sum + hash.power * walker->fresh[i].pc, hash.power * HASH_BASE };
        walker->hashes[++depth] = hash;
    }
    /* What the prefix points to is read again with no further check. */
    walker->prefix_depth = walk->outcome == WALK_PLAIN ? depth : 0;
    walker->walked = 0;
}

static bool send_stack(Walker *walker, ChannelWriter *channel, const Walk *walk, uint32_t slot)
{
    const unsigned depth = walk->kept + walk->fresh;
    unsigned same = 0;

    cache_as_prefix(walker, walk);
    while (same < depth && same < walker->sent_depth &&
           walker->sent[same] == walker->prefix[same].pc - 1)
        same++;

    StackEvent *event =
        channel_begin(channel, EVENT_STACK, sizeof *event + (depth - same) * sizeof(WireU64), slot);
    if (!event)
        return false;
    event->kept = same;
    event->cut = walk->outcome == WALK_TRUNCATED;
    for (unsigned i = same; i < depth; i++) {
        const uintptr_t pc = walker->prefix[i].pc;

        walker->sent[i] = pc - 1;
        event->locations[i - same] =
            (ARCH_HAS_LINK_REGISTER ? ASK(see_through_stub, pc, pc) : pc) - 1;
    }
    walker->sent_depth = depth;
    channel_commit(channel);
    if (HAS_LISTENER(stack_marking))
        walker->marks[slot] = ASK(stack_marking, 0, channel, walker->sent, depth);
    return true;
}

uint32_t walk_stack(Walker *walker, ChannelWriter *channel, const uintptr_t *frame)
{
    Walk walk;

    walker_follow_epochs(walker, channel);
    if (UNLIKELY(!walk_fast(walker, channel, frame, &walk)))
        walk = walk_general(walker, channel, frame);

    const PrefixHash *kept = &walker->hashes[walk.kept];
    const uint64_t hash = kept->sum + kept->power * walk.hash + (walk.outcome == WALK_TRUNCATED);

    /* Two slots to a set, so that two hot stacks do not keep evicting each other. */
    uint32_t slot = (uint32_t)(hash >> 32) / (UINT32_MAX / STACK_SLOTS + 1);
    slot ^= walker->slots[slot ^ 1] == hash;
    if (LIKELY(walker->slots[slot] == hash)) {
        walker->prefix_depth = walk.kept;
        walker->walked += walk.fresh;
        if (walker->walked >= FRAMES_BETWEEN_GROWTHS)
            cache_as_prefix(walker, &walk);
        return slot;
    }

    /* If both are taken, a bit of the ring's position serves as a coin. */
    slot ^= walker->slots[slot] && (!walker->slots[slot ^ 1] || channel->head & 64);
    if (!send_stack(walker, channel, &walk, slot))
        return NO_STACK_SLOT;
    walker->slots[slot] = hash;
    return slot;
}

unsigned walk_return_addresses(Walker *walker, ChannelWriter *channel, const uintptr_t *frame)
{
    walker_follow_epochs(walker, channel);
    return walk_general(walker, channel, frame).fresh;
}
