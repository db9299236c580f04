#include "report/html/parts.h"

#include "report/events.h"

int64_t *page_find_time_shifts(const Profile *profile)
{
    int64_t *shifts = g_new(int64_t, profile->runs->len);
    uint64_t end = profile_run(profile, 0)->record.begin;

    for (guint i = 0; i < profile->runs->len; i++) {
        shifts[i] = (int64_t)(end - profile_run(profile, i)->record.begin);
        end += profile_run(profile, i)->end - profile_run(profile, i)->record.begin;
    }
    return shifts;
}

static void put_slices(const Page *page, const int64_t *shifts)
{
    const Profile *profile = page->selection->profile;

    for (guint number = 1; number < profile->slices->len; number++) {
        const ProfileSlice *slice = profile_slice(profile, number);

        page_put_number(page, (int64_t)slice->record.start + shifts[slice->run]);
        page_put_number(page, (int64_t)(slice->record.end - slice->record.start));
        page_put_number(page, (int64_t)slice->record.heap_live);
        page_put_number(page, (int64_t)slice->record.heap_high);
    }
}

typedef struct {
    const Selection *selection;
    const int64_t *shifts;
    json_t *list;
} Marks;

/* Takes `text`. */
static void add_mark(const Marks *marks, const char *kind, uint32_t run, uint64_t start,
                     uint64_t end, uint32_t library, char *text)
{
    json_array_append_new(marks->list,
                          json_pack("{ss sI sI sI so}", "kind", kind, "start",
                                    (json_int_t)start + marks->shifts[run], "end",
                                    (json_int_t)end + marks->shifts[run], "library",
                                    (json_int_t)library, "text", json_take_text(text)));
}

static void add_loads(const Marks *marks, const GArray *loads, const char *kind)
{
    const Selection *selection = marks->selection;

    for (guint i = 0; i < loads->len; i++) {
        const LoadRecord *load = &g_array_index(loads, LoadRecord, i);
        const ProfileModule *module = profile_module(selection->profile, load->module);
        const uint32_t library = selection->names->library_of_module[load->module];

        if (selection->members[load->module].plugin == library)
            add_mark(marks, kind, module->run, load->time, load->time, library,
                     g_strdup_printf("%s of %s", kind, module->name));
    }
}

static json_t *json_of_marks(const Selection *selection, const int64_t *shifts)
{
    const Profile *profile = selection->profile;
    const Marks marks = { selection, shifts, json_array() };

    add_loads(&marks, profile->loads, "load");
    add_loads(&marks, profile->unloads, "unload");
    for (guint i = 0; i < profile->regions->len; i++) {
        const RegionRecord *region = &g_array_index(profile->regions, RegionRecord, i);

        add_mark(&marks, "region", profile_run_of_thread(profile, region->thread), region->start,
                 region->end, 0, g_strdup(region->name));
    }
    for (guint i = 0; i < profile->exits->len; i++) {
        const ExitRecord *ending = &g_array_index(profile->exits, ExitRecord, i);

        if (ending->ending == ENDING_SIGNALLED && ending_is_notable(profile, ending))
            add_mark(&marks, "crash", profile_run_of_process(profile, ending->process),
                     ending->time, ending->time, 0, describe_signal(ending->code));
    }
    return marks.list;
}

void page_add_timeline(const Page *page)
{
    const Profile *profile = page->selection->profile;
    const int64_t *shifts = page->time_shifts;

    put_slices(page, shifts);
    json_object_set_new(page->counts, "slices", json_integer(profile->slices->len));
    json_object_update_new(page->description,
                           json_pack("{so sI sI}", "marks", json_of_marks(page->selection, shifts),
                                     "begin", (json_int_t)profile_run(profile, 0)->record.begin,
                                     "duration", (json_int_t)profile_duration(profile)));
}
