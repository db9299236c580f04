#include "recorder/sources/agent/shared.h"

#include <unistd.h>

#include "recorder/os/clocksource.h"

static void publish_settings(Shared *shared)
{
    for (unsigned i = 0; i < shared->file_count; i++) {
        Session *session = shared->files[i]->session;

        session->features = shared->features;
        session->heap_sample = shared->heap_sample;
        session->paused = shared->paused;
        session->samples_paused = shared->samples_paused;
        if (shared->needs_stamps)
            session->needs_stamps = true;
    }
}

static bool add_file(Shared *shared, GError **error)
{
    SharedFile *file = shared_file_new(shared->session, error);

    if (file && shared->has_slots && !shared_file_reserve_slots(file, error))
        g_clear_pointer(&file, shared_file_free);
    if (!file)
        return false;
    shared->files[shared->file_count] = file;
    shared->needs_stamps |= ++shared->file_count > 1;
    publish_settings(shared);
    return true;
}

Shared *shared_new(uint64_t heap_sample, GError **error)
{
    g_autofree Shared *shared = g_new0(Shared, 1);

    shared->tsc = clocksource_is_counter();
    shared->features = shared->tsc                       ? WIRE_TSC
                       : clocksource_needs_system_call() ? WIRE_CLOCK_CALL
                                                         : 0;
    shared->heap_sample = heap_sample;
    if (!add_file(shared, error))
        return NULL;
    shared->session = shared->files[0]->session;
    return g_steal_pointer(&shared);
}

void shared_free(Shared *shared)
{
    for (unsigned i = shared->file_count; i-- > 0;)
        shared_file_free(shared->files[i]);
    g_free(shared);
}

/* The first file goes to whoever joins first, so that most runs need no other. */
int shared_file_of_user(Shared *shared, uid_t user)
{
    for (unsigned i = 0; i < shared->user_count; i++)
        if (shared->users[i] == user || i == MAX_SHARED_FILES - 1)
            return (int)i;
    if (shared->user_count == shared->file_count && !add_file(shared, NULL))
        return -1;
    shared->users[shared->user_count] = user;
    return (int)shared->user_count++;
}

void shared_add_feature(Shared *shared, uint32_t feature)
{
    shared->features |= feature;
    publish_settings(shared);
}

void shared_need_stamps(Shared *shared)
{
    shared->needs_stamps = true;
    publish_settings(shared);
}

void shared_set_paused(Shared *shared, bool paused)
{
    shared->paused = paused;
    publish_settings(shared);
}

bool shared_reserve_slots(Shared *shared, GError **error)
{
    shared->has_slots = shared_file_reserve_slots(shared->files[0], error);
    return shared->has_slots;
}

void shared_pause_samples(Shared *shared, bool paused)
{
    shared->samples_paused = paused;
    publish_settings(shared);
}

bool shared_repair(Shared *shared)
{
    const uint32_t owner = (uint32_t)gettid();
    bool was_changed = false;

    for (unsigned i = 0; i < shared->file_count; i++) {
        Session *session = shared->files[i]->session;

        was_changed |= atomic_exchange(&session->paused, shared->paused) != shared->paused;
        was_changed |= atomic_exchange(&session->samples_paused, shared->samples_paused) !=
                       shared->samples_paused;
        was_changed |= atomic_exchange(&session->recorder.word, owner) != owner;
    }
    return was_changed;
}

uint64_t shared_take_missed(Shared *shared, MissedKind kind, uint32_t *refused_call)
{
    uint64_t total = 0;

    for (unsigned i = 0; i < shared->file_count; i++) {
        Session *session = shared->files[i]->session;
        const uint32_t missed = atomic_exchange(&session->missed[kind], 0);

        if (missed && refused_call)
            *refused_call = session->refused_call;
        total += missed;
    }
    return total;
}

void shared_sleep(Shared *shared, long milliseconds)
{
    if (shared->expects_request)
        spin_while_equal(&shared->spinner, &shared->session->doorbell, 0, SPIN_TURNS / 4);
    shared->expects_request = false;
    session_sleep(shared->session, milliseconds);
}
