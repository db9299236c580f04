#include "agent/check/guard_arena.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "agent/check/watch.h"
#include "agent/transport/socket.h"
#include "wire/userfault.h"

enum { NOT_TRIED, SERVED, REFUSED }; /* for `wiped_on_fork.guard_service` */
enum { SAMPLING_RATE = 16, ANSWER_SECONDS = 5 };

typedef struct {
    uint32_t fresh; /* no slot from here on has been taken */
    _Atomic uint32_t live;
    /* The queue of freed slots, in this class's part of `freed_slots`. */
    uint32_t dequeued;
    _Atomic uint32_t enqueued;
} SizeClass;

GuardArena guard_arena;

static SizeClass classes[GUARD_CLASSES];
static _Atomic uint32_t freed_slots[GUARD_MAX_SLOTS]; /* an index in its region, plus one */
/* Slots of one page that the recorder has filled ahead of need. */
static uint32_t filled[MAX_RULE_HINTS], filled_count;

void guard_arena_refuse(void)
{
    if (atomic_exchange(&wiped_on_fork.guard_service, REFUSED) != REFUSED)
        link_note_missed(MISSED_GUARD);
}

/* False in a signal handler that has interrupted the holder, or after a jump out of one. */
static bool lock(void)
{
    enum { MOST_WAITS = 20000 };

    for (unsigned waits = 0; waits < MOST_WAITS; waits++) {
        const void *holder = NULL;

        if (atomic_compare_exchange_strong(&wiped_on_fork.guard_holder, &holder, &self))
            return true;
        if (holder == &self)
            return false;
        system_sleep(50);
    }
    guard_arena_refuse();
    return false;
}

static void unlock(void)
{
    wiped_on_fork.guard_holder = NULL;
}

static bool map_arena(void)
{
    const GuardLayout layout = guard_layout(sizeof(void *));
    /* Among the libraries, it would push later ones out of the reach of probes. */
    void *const far_away = (void *)(uintptr_t)(sizeof(void *) == 8 ? UINT64_C(1) << 45 : 0);

    guard_arena.layout = layout;
    guard_arena.start =
        system_map(far_away, layout.bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (!guard_arena.start)
        return false;
    system_advise(guard_arena.start, layout.bytes, MADV_NOHUGEPAGE);
    guard_arena.bytes = layout.bytes;
    return true;
}

/* The registration ends with the last descriptor. So if the recorder does not take it, or dies, the
 * arena is ordinary memory and no thread waits. */
static bool hand_over(int fd)
{
    static ControlMessage message; /* too large for a tiny stack */
    struct uffdio_register whole = { { (uintptr_t)guard_arena.start, guard_arena.bytes },
                                     UFFDIO_REGISTER_MODE_MISSING };
    int none = -1;

    message.code = CONTROL_GUARD;
    message.values[0] = (uintptr_t)guard_arena.start;
    message.values[1] = (uintptr_t)&guard_arena.table;
    return system_call(SYS_ioctl, fd, UFFDIO_REGISTER, &whole) == 0 &&
           control_socket_call(agent_link.socket_name, &message, fd, ANSWER_SECONDS, &none) &&
           message.code == 0;
}

/* Once in each process: a child inherits the arena with its holes, but not the registration. */
static bool is_served(void)
{
    if (wiped_on_fork.guard_service || !watch_is_own_process())
        return wiped_on_fork.guard_service == SERVED;

    BLOCK_SIGNALS();
    struct uffdio_api api = { UFFD_API, USERFAULT_FEATURES };
    const int fd = system_permits(SYS_userfaultfd, USERFAULT_FLAGS)
                       ? (int)system_call(SYS_userfaultfd, USERFAULT_FLAGS)
                       : -1;
    const bool served = fd >= 0 && system_call(SYS_ioctl, fd, UFFDIO_API, &api) == 0 &&
                        (guard_arena.bytes || map_arena()) && hand_over(fd);

    system_close(fd);
    if (served)
        wiped_on_fork.guard_service = SERVED;
    else
        guard_arena_refuse();
    return served;
}

/* A child may touch a freed block before it allocates one. */
LISTEN(void, forked, (void))
{
    KEEP_ERRNO();

    if (!guard_arena.bytes || !thread_enter())
        return;
    if (lock()) {
        is_served();
        unlock();
    }
    thread_leave();
}

/* A sixth of the slots are kept for freed blocks. Until the queue is that long, none is reused. */
static bool find_vacant(uint32_t size_class, uint32_t *index)
{
    const GuardRegion *region = &guard_arena.layout.regions[size_class];
    SizeClass *state = &classes[size_class];

    while (state->enqueued - state->dequeued > region->slot_count / 6) {
        const uint32_t found = atomic_exchange(
            &freed_slots[region->first_slot + state->dequeued++ % region->slot_count], 0);

        *index = found - 1;
        if (found) /* else its thread has yet to store it */
            return true;
    }
    *index = state->fresh;
    state->fresh += *index < region->slot_count;
    return *index < region->slot_count;
}

static RuleSpan last_pages_of(GuardPlace place, size_t bytes)
{
    return (RuleSpan){ (uintptr_t)guard_page_of(place) - page_ceil(bytes), page_ceil(bytes) };
}

/* A slot for which this fails is not used again. */
static bool ask_for_pages(Thread *thread, uint32_t span_count)
{
    uint64_t has_filled = false;

    channel_ask(&thread->channel, &(Request){ REQUEST_GUARD_PAGES, { span_count } }, &has_filled);
    return has_filled;
}

static bool take_small(Thread *thread, GuardPlace *place)
{
    uint32_t count = 0;

    for (; !filled_count && count < MAX_RULE_HINTS && find_vacant(0, &filled[count]); count++)
        thread->channel.shared->hints.spans[count] =
            last_pages_of(guard_place_of_slot(&guard_arena.layout, 0, filled[count]), PAGE_BYTES);
    if (count && ask_for_pages(thread, count))
        filled_count = count;
    if (!filled_count)
        return false;
    *place = guard_place_of_slot(&guard_arena.layout, 0, filled[--filled_count]);
    return true;
}

static bool drop_pages(GuardPlace place)
{
    char *start = guard_arena.start + place.start;

    /* A block may be freed while it is locked. */
    return system_call(SYS_madvise, start, place.bytes, MADV_DONTNEED) == 0 ||
           (system_call(SYS_munlock, start, place.bytes) == 0 &&
            system_call(SYS_madvise, start, place.bytes, MADV_DONTNEED) == 0);
}

static bool take_large(Thread *thread, uint32_t size_class, size_t bytes, GuardPlace *place)
{
    uint32_t index;

    if (!find_vacant(size_class, &index))
        return false;
    *place = guard_place_of_slot(&guard_arena.layout, size_class, index);
    thread->channel.shared->hints.spans[0] = last_pages_of(*place, bytes);
    /* A use after the last block's free may have left a page. */
    return drop_pages(*place) && ask_for_pages(thread, 1);
}

/* Past half of a class's slots, the rest must last for the remainder of the run. The choice is
 * pseudo-random, so that it keeps step with no loop of the plugin's. */
static bool is_in_sample(uint32_t size_class)
{
    static uint32_t random;

    if (classes[size_class].live <= guard_arena.layout.regions[size_class].slot_count / 2)
        return true;
    random = random * 1664525 + 1013904223;
    return random < UINT32_MAX / SAMPLING_RATE;
}

static bool take(Thread *thread, size_t bytes, GuardPlace *place)
{
    uint32_t size_class = 0;

    while (size_class < GUARD_CLASSES &&
           bytes > guard_arena.layout.regions[size_class].slot_bytes - PAGE_BYTES)
        size_class++;
    if (size_class == GUARD_CLASSES || !is_in_sample(size_class) ||
        !(size_class ? take_large(thread, size_class, bytes, place) : take_small(thread, place)))
        return false;
    classes[size_class].live++;
    return true;
}

bool guard_arena_take(Thread *thread, size_t bytes, GuardPlace *place)
{
    KEEP_ERRNO();
    bool is_taken = false;

    if (wiped_on_fork.guard_service != REFUSED && lock()) {
        is_taken = is_served() && take(thread, bytes, place);
        unlock();
    }
    if (!is_taken && wiped_on_fork.guard_service != REFUSED)
        link_note_missed(MISSED_GUARD_BUDGET);
    return is_taken;
}

void guard_arena_give_back(GuardPlace place)
{
    KEEP_ERRNO();
    const GuardRegion *region = &guard_arena.layout.regions[place.size_class];
    SizeClass *state = &classes[place.size_class];

    drop_pages(place);
    state->live--;
    freed_slots[region->first_slot + state->enqueued++ % region->slot_count] =
        place.number - region->first_slot + 1;
}
