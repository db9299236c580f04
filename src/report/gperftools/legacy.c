#include "report/gperftools/legacy.h"
#include "arch/native.h"

#include <inttypes.h>

enum { RANGE_ALIGNMENT = 1 << 20 };

/* Above any program that has a fixed place. */
#define FIRST_RANGE(word_size) ((word_size) == 4 ? UINT64_C(0x40000000) : UINT64_C(0x7000) << 32)

typedef struct {
    bool is_placed;
    uint64_t bias;
    LegacyCode code;
} Placement;

typedef struct {
    const LegacySource *source;
    Placement *modules; /* by number */
    uint64_t next;
    GArray *addresses; /* of the latest stack, leaf first */
} Layout;

static Layout layout_new(const LegacySource *source)
{
    return (Layout){ source, g_new0(Placement, source->profile->modules->len),
                     FIRST_RANGE(source->word_size), g_array_new(false, false, sizeof(uint64_t)) };
}

static void layout_clear(Layout *layout)
{
    g_free(layout->modules);
    g_array_unref(layout->addresses);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Layout, layout_clear)

static uint64_t bias_of(Layout *layout, uint32_t number)
{
    const ProfileModule *module = profile_module(layout->source->profile, number);
    Placement *place = &layout->modules[number];

    if (!place->is_placed && module->role != MODULE_GENERATED) {
        place->is_placed = true;
        place->code = layout->source->find_code(module, layout->source->data);
        if (!place->code.is_fixed) {
            place->bias = layout->next;
            layout->next += (module->end / RANGE_ALIGNMENT + 1) * RANGE_ALIGNMENT;
        }
    }
    return place->bias;
}

/* Markers are left out. Readers take a caller's address for a return address, and step back. */
static const GArray *addresses_of(Layout *layout, uint32_t stack)
{
    const Profile *profile = layout->source->profile;
    GArray *addresses = g_array_set_size(layout->addresses, 0);

    for (; stack; stack = profile_stack(profile, stack)->parent) {
        const ProfileFrame *frame = profile_frame(profile, profile_stack(profile, stack)->frame);

        if (frame->module) {
            const uint64_t address =
                bias_of(layout, frame->module) + frame->address + (addresses->len > 0);

            g_array_append_val(addresses, address);
        }
    }
    /* What has no stack still counts. An address of 0 would end a CPU profile. */
    return addresses->len ? addresses : g_array_append_vals(addresses, &(uint64_t){ 1 }, 1);
}

static void write_map(const Layout *layout, FILE *out)
{
    const Profile *profile = layout->source->profile;

    for (uint32_t number = 1; number < profile->modules->len; number++) {
        const ProfileModule *module = profile_module(profile, number);
        const Placement *place = &layout->modules[number];

        if (!place->is_placed)
            continue;

        g_autofree char *path = g_strdelimit(g_strdup(module->path), "\n", '?');
        (void)fprintf(out, "%08" PRIx64 "-%08" PRIx64 " r-xp %08" PRIx64 " 00:00 0 %s\n",
                      place->bias + place->code.address / MIN_PAGE_BYTES * MIN_PAGE_BYTES,
                      place->bias +
                          (module->end + MIN_PAGE_BYTES - 1) / MIN_PAGE_BYTES * MIN_PAGE_BYTES,
                      place->code.file_offset / MIN_PAGE_BYTES * MIN_PAGE_BYTES, path);
    }
}

static bool is_own_thread(const LegacySource *source, uint32_t thread)
{
    const Profile *profile = source->profile;

    return profile_process(profile, profile_thread(profile, thread)->process)->pid == source->pid;
}

static uint64_t period_ns(const Profile *profile)
{
    return 1000000000 / MAX(profile_run(profile, 0)->record.frequency, 1);
}

/* By stack number. */
static uint64_t *count_by_stack(const LegacySource *source, guint first)
{
    const Profile *profile = source->profile;
    const uint64_t period = period_ns(profile);
    uint64_t *counts = g_new0(uint64_t, profile->stacks->len);

    for (guint i = first; i < profile->cpu->len; i++) {
        const CpuRecord *record = &g_array_index(profile->cpu, ProfileCpu, i).record;

        if (is_own_thread(source, record->thread))
            counts[record->stack] += record->samples * period + record->wait;
    }
    for (guint stack = 0; stack < profile->stacks->len; stack++)
        counts[stack] = (counts[stack] + period / 2) / period;
    return counts;
}

uint64_t legacy_count_samples(const LegacySource *source, guint first)
{
    g_autofree uint64_t *counts = count_by_stack(source, first);
    uint64_t total = 0;

    for (guint stack = 0; stack < source->profile->stacks->len; stack++)
        total += counts[stack];
    return total;
}

/* Little-endian, so a narrow word is the start of a wide one. */
static void write_words(const LegacySource *source, const uint64_t *words, size_t count, FILE *out)
{
    for (size_t i = 0; i < count; i++)
        (void)fwrite(&words[i], source->word_size, 1, out);
}

void legacy_write_cpu(const LegacySource *source, guint first, FILE *out)
{
    g_autofree uint64_t *counts = count_by_stack(source, first);
    g_auto(Layout) layout = layout_new(source);

    write_words(source, (uint64_t[]){ 0, 3, 0, period_ns(source->profile) / 1000, 0 }, 5, out);
    for (guint stack = 0; stack < source->profile->stacks->len; stack++) {
        if (!counts[stack])
            continue;

        const GArray *addresses = addresses_of(&layout, stack);
        write_words(source, (uint64_t[]){ counts[stack], addresses->len }, 2, out);
        write_words(source, (const uint64_t *)addresses->data, addresses->len, out);
    }
    write_words(source, (uint64_t[]){ 0, 1, 0 }, 3, out);
    write_map(&layout, out);
}

static void add_heap(LegacyHeap *sum, LegacyHeap more)
{
    sum->inuse_objects += more.inuse_objects;
    sum->inuse_space += more.inuse_space;
    sum->alloc_objects += more.alloc_objects;
    sum->alloc_space += more.alloc_space;
}

/* Zeros for another process's. Blocks from before may have been freed since. */
static LegacyHeap growth_of(const LegacySource *source, const GArray *before, guint index)
{
    const HeapRecord *now = &g_array_index(source->profile->heap, HeapRecord, index);
    const HeapRecord then =
        index < before->len ? g_array_index(before, HeapRecord, index) : (HeapRecord){ 0 };

    if (!is_own_thread(source, now->thread))
        return (LegacyHeap){ 0 };
    return (LegacyHeap){ MAX(now->inuse_objects - then.inuse_objects, 0),
                         MAX(now->inuse_space - then.inuse_space, 0),
                         (int64_t)(now->alloc_objects - then.alloc_objects),
                         (int64_t)(now->alloc_space - then.alloc_space) };
}

LegacyHeap legacy_count_heap(const LegacySource *source, const GArray *before)
{
    LegacyHeap total = { 0 };

    for (guint i = 0; i < source->profile->heap->len; i++)
        add_heap(&total, growth_of(source, before, i));
    return total;
}

static void write_amounts(LegacyHeap heap, FILE *out)
{
    (void)fprintf(out, "%6" PRId64 ": %8" PRId64 " [%6" PRId64 ": %8" PRId64 "] @",
                  heap.inuse_objects, heap.inuse_space, heap.alloc_objects, heap.alloc_space);
}

void legacy_write_heap(const LegacySource *source, const GArray *before, FILE *out)
{
    const Profile *profile = source->profile;
    g_autofree LegacyHeap *sums = g_new0(LegacyHeap, profile->stacks->len);
    g_auto(Layout) layout = layout_new(source);

    for (guint i = 0; i < profile->heap->len; i++)
        add_heap(&sums[g_array_index(profile->heap, HeapRecord, i).stack],
                 growth_of(source, before, i));

    (void)fputs("heap profile: ", out);
    write_amounts(legacy_count_heap(source, before), out);
    (void)fputs(" heapprofile\n", out);
    for (guint stack = 0; stack < profile->stacks->len; stack++) {
        if (!sums[stack].alloc_objects)
            continue;

        const GArray *addresses = addresses_of(&layout, stack);
        write_amounts(sums[stack], out);
        for (guint i = 0; i < addresses->len; i++)
            (void)fprintf(out, " 0x%08" PRIx64, g_array_index(addresses, uint64_t, i));
        (void)fputc('\n', out);
    }
    (void)fputs("\nMAPPED_LIBRARIES:\n", out);
    write_map(&layout, out);
}
