#include "profile/load.h"

#include <inttypes.h>
#include <string.h>

#include "profile/calls.h"
#include "profile/pairs.h"
#include "recording/reader.h"
#include "recording/schema.h"

enum { RECORDS_OF_STEP = 1 << 16 };

struct ProfileLoader {
    Profile *profile;
    RecordingReader *reader;
    uint32_t run;
    GPtrArray *strings; /* interned, by the file's number */
    /* Heap records, from 1. Most stacks belong to one thread, so only later ones are hashed. */
    GArray *first_heap_places; /* by stack */
    GHashTable *heap_places;   /* by thread and stack */
    GHashTable *bucket_places; /* frame and duration -> the same, for its call buckets */
    GArray *roles;             /* RoleRecord */
    uint32_t first_slow_call, first_finding;
    /* What the file's numbers are short of the profile's, by the type of what they number. */
    uint32_t bases[RECORD_TYPE_COUNT];
};

ProfileLoader *profile_loader_open(Profile *profile, const char *path, GError **error)
{
    RecordingReader *reader = recording_reader_open(path, error);
    if (!reader)
        return NULL;

    ProfileLoader *loader = g_new(ProfileLoader, 1);
    *loader = (ProfileLoader){
        .profile = profile,
        .reader = reader,
        .run = profile->runs->len,
        .strings = g_ptr_array_new(),
        .first_heap_places = g_array_new(false, true, sizeof(uint32_t)),
        .heap_places = pairs_new(),
        .bucket_places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .roles = g_array_new(false, false, sizeof(RoleRecord)),
        .first_slow_call = profile->slow_calls->len,
        .first_finding = profile->findings->len,
        .bases[RECORD_MODULE] = profile->modules->len - 1,
        .bases[RECORD_FRAME] = profile->frames->len - 1,
        .bases[RECORD_STACK] = profile->stacks->len - 1,
        .bases[RECORD_PROCESS] = profile->processes->len - 1,
        .bases[RECORD_THREAD] = profile->threads->len - 1,
    };
    g_ptr_array_add(loader->strings, (char *)profile_intern(profile, ""));

    const ProfileRun run = { .path = profile_intern(profile, path),
                             .first_process = profile->processes->len,
                             .first_frame = profile->frames->len,
                             .record = { .command = "", .sampler = "", .plugins = "" } };
    g_array_append_val(profile->runs, run);
    return loader;
}

void profile_loader_free(ProfileLoader *loader)
{
    recording_reader_free(loader->reader);
    g_ptr_array_unref(loader->strings);
    g_array_unref(loader->first_heap_places);
    g_hash_table_unref(loader->heap_places);
    g_hash_table_unref(loader->bucket_places);
    g_array_unref(loader->roles);
    g_free(loader);
}

/* Gives a record the profile's numbers and the profile's copies of its texts. */
static void translate(const ProfileLoader *loader, Record *record)
{
    for (const Field *field = schema_fields(record->type); field->kind != FIELD_END; field++) {
        void *value = (char *)record + field->offset;

        if (field->kind == FIELD_REFERENCE && *(uint32_t *)value)
            *(uint32_t *)value += loader->bases[field->target];
        else if (field->kind == FIELD_TEXT)
            *(const char **)value = profile_intern(loader->profile, *(const char **)value);
    }
}

static ProfileRun *current_run(const ProfileLoader *loader)
{
    return &g_array_index(loader->profile->runs, ProfileRun, loader->run);
}

static void note_time(const ProfileLoader *loader, uint64_t time)
{
    current_run(loader)->end = MAX(current_run(loader)->end, time);
}

static void add_run(const ProfileLoader *loader, RunRecord *run)
{
    current_run(loader)->record = *run;
    note_time(loader, run->begin);
    loader->profile->features |= run->features;
    loader->profile->heap_sample = MAX(loader->profile->heap_sample, run->heap_sample);
}

static void add_module(const ProfileLoader *loader, const ModuleRecord *record)
{
    const char *slash = strrchr(record->path, '/');
    ProfileModule module = {
        .path = record->path,
        .name = profile_intern(loader->profile, slash && slash[1] ? slash + 1 : record->path),
        .build_id = record->build_id,
        .role = record->role,
        .owner = record->owner,
        .word_size = record->word_size,
        .end = record->end,
        .run = loader->run,
    };

    g_array_append_val(loader->profile->modules, module);
}

static void add_frame(const ProfileLoader *loader, const FrameRecord *record)
{
    ProfileFrame frame = { .module = record->module,
                           .address = record->address,
                           .function_start =
                               record->address - MIN(record->within, record->address) };

    g_array_append_val(loader->profile->frames, frame);
}

static void add_source(const ProfileLoader *loader, const SourceRecord *record)
{
    const ProfileSource source = { .function = loader->strings->pdata[record->function],
                                   .symbol = loader->strings->pdata[record->symbol],
                                   .file = loader->strings->pdata[record->file],
                                   .line = record->line };

    profile_name_frame(loader->profile, record->frame, &source);
}

static void add_load(const ProfileLoader *loader, LoadRecord *load, bool is_unload)
{
    Profile *profile = loader->profile;

    note_time(loader, load->time);
    g_array_append_vals(is_unload ? profile->unloads : profile->loads, load, 1);

    ProfileModule *module = &g_array_index(profile->modules, ProfileModule, load->module);
    if (is_unload)
        module->unloads++;
    else
        module->loads++;
}

static void add_slice(const ProfileLoader *loader, const SliceRecord *record)
{
    ProfileSlice slice = { *record, loader->run };

    slice.record.end = MAX(record->start, record->end);
    note_time(loader, slice.record.end);
    g_array_append_val(loader->profile->slices, slice);
}

static void add_cpu(const ProfileLoader *loader, const CpuRecord *record)
{
    const uint32_t latest = loader->profile->slices->len - 1;
    const bool is_ours = profile_slice(loader->profile, latest)->run == loader->run;
    ProfileCpu cpu = { *record, is_ours ? latest : 0 };

    g_array_append_val(loader->profile->cpu, cpu);
}

/* The place of the record with the same thread and stack. If there is none, it returns 0 and notes
 * that the next record will be that one. */
static uint32_t claim_heap_place(const ProfileLoader *loader, const HeapRecord *heap)
{
    const GArray *all = loader->profile->heap;
    const uint32_t stack = heap->stack ? heap->stack - loader->bases[RECORD_STACK] : 0;

    if (stack >= loader->first_heap_places->len)
        g_array_set_size(loader->first_heap_places, stack + 1024);

    uint32_t *first = &g_array_index(loader->first_heap_places, uint32_t, stack);
    if (!*first) {
        *first = all->len + 1;
        return 0;
    }
    if (g_array_index(all, HeapRecord, *first - 1).thread == heap->thread)
        return *first;

    const uint32_t place = pairs_get(loader->heap_places, heap->thread, heap->stack);
    if (!place)
        pairs_set(loader->heap_places, heap->thread, heap->stack, all->len + 1);
    return place;
}

static void add_heap(const ProfileLoader *loader, HeapRecord *heap)
{
    GArray *all = loader->profile->heap;
    const uint32_t place = claim_heap_place(loader, heap);

    if (!place) {
        g_array_append_vals(all, heap, 1);
        return;
    }

    HeapRecord *sum = &g_array_index(all, HeapRecord, place - 1);
#define HEAP_METRIC(id, name, ...) sum->name += heap->name;
#include "recording/heap_metrics.def"
    sum->plugin_peak_space += heap->plugin_peak_space;
}

static void add_finding_stack(const ProfileLoader *loader, FindingStackRecord *stack)
{
    GArray *findings = loader->profile->findings;

    if (findings->len == loader->first_finding)
        return;
    g_array_append_vals(loader->profile->more_stacks, stack, 1);
    g_array_index(findings, ProfileFinding, findings->len - 1).stack_count++;
}

static void add_call_bucket(const ProfileLoader *loader, CallBucketRecord *bucket)
{
    GArray *all = loader->profile->call_buckets;
    char *key = g_strdup_printf("%u %" PRIu64, bucket->frame, bucket->duration);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(loader->bucket_places, key));

    if (place)
        g_array_index(all, CallBucketRecord, place - 1).count += bucket->count;
    else
        place = g_array_append_vals(all, bucket, 1)->len;
    g_hash_table_insert(loader->bucket_places, key, GUINT_TO_POINTER(place));
}

static void add_slow_stack(const ProfileLoader *loader, SlowStackRecord *stack)
{
    GArray *calls = loader->profile->slow_calls;

    if (calls->len == loader->first_slow_call)
        return;
    g_array_append_vals(loader->profile->slow_stacks, stack, 1);
    g_array_index(calls, ProfileSlowCall, calls->len - 1).stack_count++;
}

static void add_record(const ProfileLoader *loader, Record *record)
{
    Profile *profile = loader->profile;

    translate(loader, record);
    switch (record->type) {
    case RECORD_RUN:
        add_run(loader, &record->run);
        break;
    case RECORD_STRING:
        g_ptr_array_add(loader->strings, (char *)record->string.text);
        break;
    case RECORD_MODULE:
        add_module(loader, &record->module);
        break;
    case RECORD_FRAME:
        add_frame(loader, &record->frame);
        break;
    case RECORD_SOURCE:
        add_source(loader, &record->source);
        break;
    case RECORD_STACK:
        g_array_append_val(profile->stacks, record->stack);
        break;
    case RECORD_PROCESS:
        g_array_append_val(profile->processes, record->process);
        break;
    case RECORD_THREAD:
        g_array_append_val(profile->threads, record->thread);
        break;
    case RECORD_THREAD_NAME:
        g_array_index(profile->threads, ThreadRecord, record->thread_name.thread).name =
            record->thread_name.name;
        break;
    case RECORD_LOAD:
    case RECORD_UNLOAD:
        add_load(loader, &record->load, record->type == RECORD_UNLOAD);
        break;
    case RECORD_SLICE:
        add_slice(loader, &record->slice);
        break;
    case RECORD_CPU:
        add_cpu(loader, &record->cpu);
        break;
    case RECORD_HEAP:
        add_heap(loader, &record->heap);
        break;
    case RECORD_REGION:
        g_array_append_val(profile->regions, record->region);
        break;
    case RECORD_EXIT:
        note_time(loader, record->exit.time);
        g_array_append_val(profile->exits, record->exit);
        break;
    case RECORD_LAST_STACK:
        g_array_append_val(profile->last_stacks, record->last_stack);
        break;
    case RECORD_HUNG_THREAD:
        g_array_append_val(profile->hung_threads, record->hung_thread);
        break;
    case RECORD_BLIND_SPOT:
        profile_add_blind_spot(profile, &record->blind_spot);
        break;
    case RECORD_FINDING:
        g_array_append_vals(profile->findings,
                            &(ProfileFinding){ record->finding, profile->more_stacks->len }, 1);
        break;
    case RECORD_FINDING_STACK:
        add_finding_stack(loader, &record->finding_stack);
        break;
    case RECORD_MEMORY:
        g_array_append_val(profile->memory, record->memory);
        break;
    case RECORD_ALLOCATOR:
        g_array_append_val(profile->allocators, record->allocator);
        break;
    case RECORD_CALLS:
        g_array_append_val(profile->calls, record->calls);
        break;
    case RECORD_ROLE:
        g_array_append_val(loader->roles, record->role);
        break;
    case RECORD_CALL_BUCKET:
        add_call_bucket(loader, &record->call_bucket);
        break;
    case RECORD_SLOW_CALL:
        g_array_append_vals(profile->slow_calls,
                            &(ProfileSlowCall){ record->slow_call, profile->slow_stacks->len }, 1);
        break;
    case RECORD_SLOW_STACK:
        add_slow_stack(loader, &record->slow_stack);
        break;
    case RECORD_END:
        note_time(loader, record->end.time);
        current_run(loader)->complete = true;
        break;
    default:
        break;
    }
}

bool profile_loader_step(ProfileLoader *loader)
{
    for (unsigned i = 0; i < RECORDS_OF_STEP; i++) {
        Record record;

        if (!recording_reader_next(loader->reader, &record))
            return false;
        add_record(loader, &record);
    }
    return true;
}

uint64_t profile_loader_offset(const ProfileLoader *loader)
{
    return recording_reader_offset(loader->reader);
}

void profile_loader_finish(ProfileLoader *loader)
{
    const RecordingState state = recording_reader_state(loader->reader);
    const ProfileRun *run = current_run(loader);

    calls_name_by_roles(loader->profile, loader->run, loader->roles);
    calls_add_slow_time(loader->profile, loader->run);
    if (state == RECORDING_COMPLETE)
        return;

    g_autofree char *message = g_strdup_printf(
        "%s is incomplete: it %s. Its first %" PRIu64 " bytes, with %.1f s of the run, were read. "
        "For the rest, copy it or record it again",
        run->path, state == RECORDING_DAMAGED ? "is damaged" : "was cut or is still being written",
        profile_loader_offset(loader), (double)(run->end - run->record.begin) / 1e9);
    const BlindSpotRecord spot = blind_spot_record(&(BlindSpot){ BLIND_INCOMPLETE, 0, message });
    profile_add_blind_spot(loader->profile, &spot);
}

Profile *profile_load(const char *path, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(ProfileLoader) loader = profile_loader_open(profile, path, error);
    if (!loader)
        return NULL;

    while (profile_loader_step(loader))
        continue;
    profile_loader_finish(loader);
    return g_steal_pointer(&profile);
}
