/* The source text in a page: only the lines that it refers to, and a few around each. */
#include "report/html/parts.h"

#include "report/source_file.h"
#include "report/text.h"
#include "report/verdict/place.h"

enum { CONTEXT_LINES = 3, LONGEST_LINE = 400 };

void page_want_line(const Page *page, const char *file, uint32_t line)
{
    if (!page->options->with_source || !*file || !line)
        return;

    GArray *lines = g_hash_table_lookup(page->wanted_lines, file);
    if (!lines) {
        lines = g_array_new(false, false, sizeof line);
        g_hash_table_insert(page->wanted_lines, g_strdup(file), lines);
    }
    g_array_append_val(lines, line);
}

/* Recurses no deeper than the JSON that we write is nested. */
void page_add_frames(const Page *page, json_t *json) // NOLINT(misc-no-recursion)
{
    const char *file = json_string_value(json_object_get(json, "file"));

    if (file && json_object_get(json, "module")) {
        page_want_line(page, file, (uint32_t)json_integer_value(json_object_get(json, "line")));
        if (source_is_third_party(file))
            json_object_set_new(json, "third_party", json_true());
    }
    for (size_t i = 0; i < json_array_size(json); i++)
        page_add_frames(page, json_array_get(json, i));
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at))
        page_add_frames(page, json_object_iter_value(at));
}

static json_t *json_of_text_around(const SourceFile *source, const GArray *wanted)
{
    json_t *lines = json_object();

    for (guint i = 0; i < wanted->len; i++) {
        const int64_t centre = g_array_index(wanted, uint32_t, i);

        for (int64_t line = MAX(centre - CONTEXT_LINES, 1);
             line <= MIN(centre + CONTEXT_LINES, source->length); line++) {
            g_autofree char *number = g_strdup_printf("%u", (unsigned)line);
            g_autofree char *raw = source_file_line(source, (uint64_t)line);
            g_autofree char *printable = text_printable(raw);

            json_object_set_new(lines, number,
                                json_take_text(text_fit(printable, LONGEST_LINE, false)));
        }
    }
    return lines;
}

void page_add_sources(const Page *page)
{
    if (!page->options->with_source)
        return;

    const Profile *profile = page->selection->profile;
    const ProfileRun *run = profile_run(profile, page->aliases ? profile->first_after : 0);
    g_autoptr(GList) files =
        g_list_sort(g_hash_table_get_keys(page->wanted_lines), (GCompareFunc)g_strcmp0);
    json_t *sources = json_array();

    for (const GList *file = files; file; file = file->next) {
        g_autoptr(SourceFile) source =
            source_file_read(run, page->options->source_dirs, file->data);

        if (source)
            json_array_append_new(
                sources,
                json_pack("{so sb so}", "path", json_of_text(file->data), "is_newer",
                          source->is_newer, "lines",
                          json_of_text_around(
                              source, g_hash_table_lookup(page->wanted_lines, file->data))));
    }
    json_object_set_new(page->description, "sources", sources);
}
