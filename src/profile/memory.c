#include "profile/memory.h"

static int by_growth(const void *a, const void *b)
{
    const MemoryRecord *one = &((const ProcessGrowth *)a)->largest;
    const MemoryRecord *other = &((const ProcessGrowth *)b)->largest;

    return (one->growth < other->growth) - (one->growth > other->growth);
}

GArray *profile_growth(const Profile *profile)
{
    GArray *processes = g_array_new(false, true, sizeof(ProcessGrowth));
    g_autofree guint *places = g_new0(guint, profile->processes->len);

    for (guint i = 0; i < profile->memory->len; i++) {
        const MemoryRecord *sample = &g_array_index(profile->memory, MemoryRecord, i);

        if (!places[sample->process])
            places[sample->process] = g_array_set_size(processes, processes->len + 1)->len;

        ProcessGrowth *process =
            &g_array_index(processes, ProcessGrowth, places[sample->process] - 1);
        process->peak_resident = MAX(process->peak_resident, sample->resident);
        if (sample->growth >= process->largest.growth)
            process->largest = *sample;
    }
    g_array_sort(processes, by_growth);
    return processes;
}

bool profile_heap_is_unknown(const Profile *profile, const Amounts *amounts)
{
    if (amounts->of[METRIC_ALLOC_OBJECTS] || amounts->of[METRIC_INUSE_OBJECTS])
        return false;
    for (guint i = 0; i < profile->blind_spots->len; i++)
        if (blind_spot_hides_heap(&g_array_index(profile->blind_spots, BlindSpotRecord, i)))
            return true;
    return false;
}
