#include "agent/check/state.h"

#include <link.h>
#include <sys/resource.h>

#include "agent/check/environment.h"
#include "agent/check/owners.h"
#include "agent/hooks/loader.h"
#include "agent/hooks/signals.h"

/* A value as it was last seen, inverted: so 0 stands for STATE_UNKNOWN, and none is a pointer. */
typedef _Atomic uint64_t LastSeen;

/* A loop may set the rounding or the mask and put it back at each turn. Once that has gone on for a
 * while, a change from the same place is held back, and is sent only if it is not undone. */
enum { PROVEN_TURNS = 64 };

typedef struct {
    uintptr_t place; /* inverted, like the values */
    uint64_t before, after;
    unsigned turns;
    bool is_undone, is_held;
} LatestChange;

static __thread struct {
    LatestChange latest[STATE_SIGNAL_MASK + 1];
    StateSuspect suspect;
} own __attribute__((tls_model("initial-exec")));

static __thread LastSeen own_values[STATE_PRIORITY + 1] __attribute__((tls_model("initial-exec")));
static LastSeen actions[NSIG], limits[RLIM_NLIMITS], folder;
static atomic_bool has_started;

/* The last of the libraries that the program came with, none of which can be unloaded. */
static const struct link_map *last_of_program;

/* How many hooks are between their two readings. Meanwhile a comparison in another thread would
 * take their change for one that no hook saw. */
static _Atomic unsigned changing[STATE_SORT_COUNT];

/* NULL for what is compared only around calls. */
static LastSeen *last_seen(StateSort sort, uintptr_t item)
{
    if (state_is_of_thread(sort))
        return item || sort == STATE_THREAD_LOCALE ? NULL : &own_values[sort];
    if (sort == STATE_SIGNAL_ACTION)
        return item < NSIG ? &actions[item] : NULL;
    if (sort == STATE_LIMIT)
        return item < RLIM_NLIMITS ? &limits[item] : NULL;
    return sort == STATE_FOLDER ? &folder : NULL;
}

static void start_watching(void)
{
    KEEP_ERRNO();

    state_read_prepare();
    /* What has changed until now is the host's doing. */
    for (StateSort sort = 0; state_is_of_thread(sort); sort++)
        own_values[sort] = 0;
    has_started = true;
}

LISTEN(void, library_initialising, (uintptr_t inside))
{
    (void)inside;
    if (last_of_program)
        return;

    const struct link_map *last = _r_debug.r_map;
    while (last && last->l_next)
        last = last->l_next;
    last_of_program = last;
}

bool state_is_watched(void)
{
    /* Under Wine, all of this state is Wine's. */
    if (!agent_link.joined || thread_is_inside() || agent_link.runs_windows)
        return false;
    /* Only the loader's list tells of a plugin that lacks the usual _init. */
    if (!has_started && last_of_program && last_of_program->l_next && watch_is_own_process())
        start_watching();
    return has_started;
}

void state_send(StateSort sort, uint64_t item, uint64_t before, uint64_t after,
                const uintptr_t *frame)
{
    const StateCause cause = frame ? CAUSE_CALL : own.suspect.cause ?: CAUSE_UNSEEN;

    if (before != after && before != STATE_UNKNOWN && after != STATE_UNKNOWN)
        WATCH_NOTE(frame, NOTE_STATE_CHANGED,
                   .state = { sort, item, before, after, cause, frame ? 0 : own.suspect.place });
}

/* By now only its place is known of its stack. */
static void release_held(StateSort sort)
{
    LatestChange *latest = sort <= STATE_SIGNAL_MASK ? &own.latest[sort] : NULL;

    if (!latest || !latest->is_held)
        return;
    WATCH_NOTE(NULL, NOTE_STATE_CHANGED,
               .state = { sort, 0, ~latest->before, ~latest->after, CAUSE_CALL, ~latest->place });
    *latest = (LatestChange){ 0 };
}

/* Whether the change need not be sent now. */
static bool hold_back(StateSort sort, uint64_t before, uint64_t after, uintptr_t place)
{
    LatestChange *latest = &own.latest[sort];

    if (!latest->is_undone && latest->before == ~after && latest->after == ~before) {
        const bool was_held = latest->is_held;

        latest->turns += latest->turns < PROVEN_TURNS;
        latest->is_undone = true;
        latest->is_held = false;
        return was_held;
    }
    release_held(sort);

    const unsigned turns = latest->is_undone && latest->place == ~place ? latest->turns : 0;
    *latest = (LatestChange){ ~place, ~before, ~after, turns, .is_held = turns == PROVEN_TURNS };
    return latest->is_held;
}

void state_note_call(StateSort sort, uintptr_t item, uint64_t before, uint64_t after,
                     const uintptr_t *frame)
{
    LastSeen *last = last_seen(sort, item);
    const uint64_t seen = last ? ~atomic_exchange(last, ~after) : STATE_UNKNOWN;

    if (!state_is_watched())
        return;
    if (seen != before && seen != STATE_UNKNOWN && changing[sort] <= 1) {
        release_held(sort);
        state_send(sort, item, seen, before, NULL);
    }
    if (before != after && (sort > STATE_SIGNAL_MASK ||
                            !hold_back(sort, before, after, arch_strip_signature(frame[1]))))
        state_send(sort, item, before, after, frame);
}

/* The child of a vfork shares our tables, but not the state. It has no use for the two sorts that
 * take no system call, and that a loop may change at each turn. */
static bool may_be_vfork_child(StateSort sort)
{
    return sort != STATE_FLOAT_MODE && sort != STATE_THREAD_LOCALE && !watch_is_own_process();
}

uint64_t state_before(StateSort sort, uintptr_t item)
{
    KEEP_ERRNO();

    if (!state_is_watched()) {
        if (state_is_of_thread(sort))
            own_values[sort] = 0;
        return STATE_UNKNOWN;
    }

    const uint64_t value = may_be_vfork_child(sort) ? STATE_UNKNOWN : state_read(sort, item);
    if (value != STATE_UNKNOWN && !state_is_of_thread(sort))
        changing[sort]++;
    return value;
}

void state_after(StateSort sort, uintptr_t item, uint64_t before, const uintptr_t *frame)
{
    KEEP_ERRNO();

    if (before == STATE_UNKNOWN) {
        if (state_is_watched() && owners_is_plugin_code(arch_strip_signature(frame[1])))
            state_note_unread(sort);
        return;
    }
    state_note_call(sort, item, before, state_read(sort, item), frame);
    if (!state_is_of_thread(sort))
        changing[sort]--;
}

LISTEN(uint64_t, action_changing, (int number))
{
    return state_before(STATE_SIGNAL_ACTION, (uintptr_t)number);
}

LISTEN(void, action_changed, (int number, uint64_t before, const uintptr_t *frame))
{
    state_after(STATE_SIGNAL_ACTION, (uintptr_t)number, before, frame);
}

static void compare(StateSort sort, uintptr_t item)
{
    LastSeen *last = last_seen(sort, item);
    uint64_t seen = *last;
    const uint64_t value = state_read(sort, item);

    release_held(sort);
    if (seen != ~value && !changing[sort] && atomic_compare_exchange_strong(last, &seen, ~value))
        state_send(sort, item, ~seen, value, NULL);
}

void state_compare_float_mode(void)
{
    if (state_is_watched())
        compare(STATE_FLOAT_MODE, 0);
    else
        own_values[STATE_FLOAT_MODE] = ~state_read(STATE_FLOAT_MODE, 0);
}

void state_compare_thread(void)
{
    KEEP_ERRNO();

    state_compare_float_mode();
    if (!state_is_watched())
        return;
    release_held(STATE_THREAD_LOCALE);
    compare(STATE_SIGNAL_MASK, 0);
    compare(STATE_AFFINITY, 0);
    compare(STATE_PRIORITY, 0);
}

void state_compare(void)
{
    KEEP_ERRNO();

    if (!state_is_watched() || !watch_is_own_process())
        return;
    state_compare_thread();
    for (uintptr_t signal = 1; signal < NSIG; signal++)
        compare(STATE_SIGNAL_ACTION, signal);
    for (uintptr_t resource = 0; resource < RLIM_NLIMITS; resource++)
        compare(STATE_LIMIT, resource);
    compare(STATE_FOLDER, 0);
    environment_compare(NULL, NULL);
}

void state_start(void)
{
    static atomic_bool was_called;

    if (!atomic_exchange(&was_called, true))
        start_watching();
}

StateSuspect state_suspect(StateSuspect suspect)
{
    const StateSuspect former = own.suspect;

    own.suspect = suspect;
    return former;
}

/* Before the recorder learns that the library has gone. */
LISTEN(void, library_closed, (void))
{
    if (own.suspect.cause != CAUSE_UNLOADING || !state_is_watched())
        return;
    state_compare();
    watch_send(&(Note){ NOTE_DESTRUCTORS_RAN }, NULL);
}

LISTEN(void, forked, (void))
{
    for (StateSort sort = 0; sort < STATE_SORT_COUNT; sort++)
        changing[sort] = 0;
}

void state_note_fork(const uintptr_t *frame)
{
    if (state_is_watched())
        watch_send(&(Note){ NOTE_FORK_CALLED }, frame);
}

void state_note_exit(const uintptr_t *frame)
{
    if (state_is_watched() && watch_is_own_process())
        watch_send(&(Note){ NOTE_EXITING }, frame);
    state_compare();
}
