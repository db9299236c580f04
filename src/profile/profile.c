#include "profile/profile.h"

#include <inttypes.h>

/* Far beyond what a compiler inlines. It bounds the depth of a stack with its inlined calls. */
enum { MAX_SOURCES_OF_FRAME = 255 };

#define LIST_OF(type) g_array_new(false, false, sizeof(type))
#define NUMBERED(type, ...) g_array_append_vals(LIST_OF(type), &(type){ __VA_ARGS__ }, 1)

Profile *profile_new(void)
{
    Profile *profile = g_new(Profile, 1);

    *profile = (Profile){
        .runs = LIST_OF(ProfileRun),
        .modules = NUMBERED(ProfileModule, .path = "", .name = "", .build_id = ""),
        .frames = NUMBERED(ProfileFrame, 0),
        .sources = LIST_OF(ProfileSource),
        .stacks = NUMBERED(StackRecord, 0),
        .processes = NUMBERED(ProcessRecord, .command = ""),
        .threads = NUMBERED(ThreadRecord, .name = ""),
        .slices = NUMBERED(ProfileSlice, .run = 0),
        .cpu = LIST_OF(ProfileCpu),
        .heap = LIST_OF(HeapRecord),
        .loads = LIST_OF(LoadRecord),
        .unloads = LIST_OF(LoadRecord),
        .regions = LIST_OF(RegionRecord),
        .exits = LIST_OF(ExitRecord),
        .last_stacks = LIST_OF(LastStackRecord),
        .hung_threads = LIST_OF(HungThreadRecord),
        .blind_spots = LIST_OF(BlindSpotRecord),
        .findings = LIST_OF(ProfileFinding),
        .more_stacks = LIST_OF(FindingStackRecord),
        .memory = LIST_OF(MemoryRecord),
        .allocators = LIST_OF(AllocatorRecord),
        .calls = LIST_OF(CallsRecord),
        .call_buckets = LIST_OF(CallBucketRecord),
        .slow_calls = LIST_OF(ProfileSlowCall),
        .slow_stacks = LIST_OF(SlowStackRecord),
        .text = g_string_chunk_new(1 << 16),
        .blind_spot_places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return profile;
}

void profile_free(Profile *profile)
{
    GArray *const arrays[] = {
        profile->runs,         profile->modules,    profile->frames,      profile->sources,
        profile->stacks,       profile->processes,  profile->threads,     profile->slices,
        profile->cpu,          profile->heap,       profile->loads,       profile->unloads,
        profile->regions,      profile->exits,      profile->findings,    profile->last_stacks,
        profile->blind_spots,  profile->memory,     profile->allocators,  profile->calls,
        profile->call_buckets, profile->slow_calls, profile->slow_stacks, profile->more_stacks,
        profile->hung_threads,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_string_chunk_free(profile->text);
    g_hash_table_unref(profile->blind_spot_places);
    g_free(profile);
}

const char *profile_intern(Profile *profile, const char *text)
{
    return g_string_chunk_insert_const(profile->text, text ? text : "");
}

void profile_add_blind_spot(Profile *profile, const BlindSpotRecord *spot)
{
    g_autofree char *key = g_strconcat(spot->kind, "\n", spot->message, NULL);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(profile->blind_spot_places, key));

    if (!place) {
        const BlindSpotRecord first = { .kind = profile_intern(profile, spot->kind),
                                        .message = profile_intern(profile, spot->message) };

        place = g_array_append_val(profile->blind_spots, first)->len;
        g_hash_table_insert(profile->blind_spot_places, g_steal_pointer(&key),
                            GUINT_TO_POINTER(place));
    }

    BlindSpotRecord *sum = &g_array_index(profile->blind_spots, BlindSpotRecord, place - 1);
    sum->count += spot->count;
    sum->features |= spot->features;
}

void profile_name_frame(Profile *profile, uint32_t frame, const ProfileSource *source)
{
    ProfileFrame *named = &g_array_index(profile->frames, ProfileFrame, frame);

    if (named->first_source + named->source_count != profile->sources->len) {
        named->first_source = profile->sources->len;
        named->source_count = 0;
    }
    if (named->source_count == MAX_SOURCES_OF_FRAME) {
        g_array_index(profile->sources, ProfileSource, profile->sources->len - 1) = *source;
        return;
    }
    g_array_append_vals(profile->sources, source, 1);
    named->source_count++;
}

void profile_forget_history(Profile *profile)
{
    g_array_set_size(profile->slices, 1);
    g_array_set_size(profile->cpu, 0);
    g_array_set_size(profile->loads, 0);
    g_array_set_size(profile->unloads, 0);
    g_array_set_size(profile->regions, 0);
    g_array_set_size(profile->memory, 0);
    g_array_set_size(profile->calls, 0);
    for (guint i = 0; i < profile->heap->len; i++) {
        HeapRecord *heap = &g_array_index(profile->heap, HeapRecord, i);

        /* The unsigned amounts are the cumulative ones. */
#define HEAP_METRIC(id, name, ...) \
    heap->name = _Generic(heap->name, uint64_t : 0, int64_t : heap->name);
#include "recording/heap_metrics.def"
    }
}

bool profile_is_complete(const Profile *profile)
{
    for (guint i = 0; i < profile->runs->len; i++)
        if (!profile_run(profile, i)->complete)
            return false;
    return true;
}

bool profile_has_blind_spot(const Profile *profile, Feature feature)
{
    for (guint i = 0; i < profile->blind_spots->len; i++)
        if (g_array_index(profile->blind_spots, BlindSpotRecord, i).features & feature)
            return true;
    return false;
}

bool profile_has_one_rate(const Profile *profile)
{
    uint32_t rate = 0;

    for (guint i = 0; i < profile->runs->len; i++) {
        const uint32_t frequency = profile_run(profile, i)->record.frequency;

        if (rate && frequency && frequency != rate)
            return false;
        rate = MAX(rate, frequency);
    }
    return true;
}

uint32_t profile_run_of_process(const Profile *profile, uint32_t process)
{
    uint32_t run = profile->runs->len - 1;

    while (profile_run(profile, run)->first_process > process)
        run--;
    return run;
}

uint32_t profile_run_of_frame(const Profile *profile, uint32_t frame)
{
    uint32_t run = profile->runs->len - 1;

    while (run && profile_run(profile, run)->first_frame > frame)
        run--;
    return run;
}

uint32_t profile_run_of_thread(const Profile *profile, uint32_t thread)
{
    return profile_run_of_process(profile, profile_thread(profile, thread)->process);
}

uint64_t profile_duration(const Profile *profile)
{
    uint64_t duration = 0;

    for (guint i = 0; i < profile->runs->len; i++)
        duration += profile_run(profile, i)->end - profile_run(profile, i)->record.begin;
    return duration;
}

void profile_foreach_call_in_frame(const Profile *profile, uint32_t frame, ProfileCallFunc *func,
                                   void *data)
{
    static const ProfileSource unnamed = { "", "", "", 0 };
    const ProfileFrame *place = profile_frame(profile, frame);

    for (uint32_t i = 0; i < MAX(place->source_count, 1); i++) {
        const ProfileSource *source =
            place->source_count
                ? &g_array_index(profile->sources, ProfileSource, place->first_source + i)
                : &unnamed;
        g_autofree char *offset = NULL;

        if (!*source->function)
            offset = place->module ? g_strdup_printf("%s+0x%" PRIx64,
                                                     profile_module(profile, place->module)->name,
                                                     place->function_start)
                                   : g_strdup("[unknown]");
        func(&(ProfileCall){ .function = offset ? offset : source->function,
                             .symbol = source->symbol,
                             .file = source->file,
                             .line = source->line,
                             .module = place->module,
                             .address = place->address,
                             .is_inlined = i + 1 < place->source_count },
             data);
    }
}

void profile_foreach_call(const Profile *profile, uint32_t stack, ProfileCallFunc *func, void *data)
{
    for (; stack; stack = profile_stack(profile, stack)->parent)
        profile_foreach_call_in_frame(profile, profile_stack(profile, stack)->frame, func, data);
}
