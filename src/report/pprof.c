/* Protocol buffers that are written one after another read as one, with their lists joined. So each
 * sample, location and string goes out as a message of its own, and none is held in memory. */
#include "report/exports.h"

#include "pprof.pb-c.h"
#include "profile/pairs.h"
#include "report/events.h"
#include "report/gzip.h"
#include "report/text.h"

/* A profile that holds nothing but one element of one of its lists. */
/* clang-format off */
#define ONE(list, element)                                                  \
    (Pprof__Profile){ PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), \
                      .n_##list = 1, .list = (typeof(element)[]){ element } }
/* clang-format on */

typedef struct {
    const Selection *selection;
    MetricSet metrics;
    Gzip *gzip;
    GByteArray *packed;
    GHashTable *strings;    /* raw text -> 1 + its index */
    GHashTable *functions;  /* function and the index of its file -> id */
    bool *has_location;     /* by frame */
    int64_t *thread_labels; /* by thread; 0 until needed */
    GArray *frames;         /* uint64_t */
} Writer;

static void put(const Writer *writer, const Pprof__Profile *part)
{
    g_byte_array_set_size(writer->packed, (guint)pprof__profile__get_packed_size(part));
    gzip_add(writer->gzip, writer->packed->data, pprof__profile__pack(part, writer->packed->data));
}

/* The index of `raw` in the table of strings, where it is put if it is new. */
static int64_t string(const Writer *writer, const char *raw)
{
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(writer->strings, raw));

    if (!place) {
        g_autofree char *text = text_printable(raw);

        put(writer, &ONE(string_table, text));
        place = g_hash_table_size(writer->strings) + 1;
        g_hash_table_insert(writer->strings, g_strdup(raw), GUINT_TO_POINTER(place));
    }
    return place - 1;
}

static uint64_t function_id(const Writer *writer, const SourceSite *site)
{
    const Function *function = names_function(writer->selection->names, site->function);
    Pprof__Function message = PPROF__FUNCTION__INIT;

    message.filename = string(writer, site->file);
    message.id = pairs_get(writer->functions, site->function, (uint32_t)message.filename);
    if (!message.id) {
        message.id = g_hash_table_size(writer->functions) + 1;
        message.name = string(writer, function->name);
        message.system_name = string(writer, function->symbol);
        pairs_set(writer->functions, site->function, (uint32_t)message.filename,
                  (uint32_t)message.id);
        put(writer, &ONE(function, &message));
    }
    return message.id;
}

static void put_location(const Writer *writer, uint32_t frame)
{
    const Names *names = writer->selection->names;
    const uint32_t count = names->first_site[frame + 1] - names->first_site[frame];
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, count);
    g_autofree Pprof__Line **list = g_new(Pprof__Line *, count);
    Pprof__Location location = PPROF__LOCATION__INIT;

    for (uint32_t i = 0; i < count; i++) {
        const SourceSite *site = names_site(names, names->first_site[frame] + i);

        list[i] = &lines[i];
        pprof__line__init(list[i]);
        lines[i].function_id = function_id(writer, site);
        lines[i].line = site->line;
    }
    location.id = frame;
    location.mapping_id = profile_frame(writer->selection->profile, frame)->module;
    location.address = profile_frame(writer->selection->profile, frame)->address;
    location.n_line = count;
    location.line = list;
    put(writer, &ONE(location, &location));
    writer->has_location[frame] = true;
}

static Pprof__Label label(const Writer *writer, const char *key, int64_t text)
{
    Pprof__Label message = PPROF__LABEL__INIT;

    message.key = string(writer, key);
    message.str = text;
    return message;
}

static int64_t thread_label(const Writer *writer, uint32_t number)
{
    if (!writer->thread_labels[number]) {
        const ThreadRecord *thread = profile_thread(writer->selection->profile, number);
        g_autofree char *text = describe_thread(thread);

        writer->thread_labels[number] = string(writer, text);
    }
    return writer->thread_labels[number];
}

static void list_frames(const Writer *writer, const Cost *cost, Pprof__Sample *sample)
{
    sample->location_id = (uint64_t *)g_array_set_size(writer->frames, cost->depth)->data;
    for (uint32_t level = cost->depth; level-- > 0;) {
        const SourceSite *site = names_site(writer->selection->names, cost->sites[level]);

        if (site->is_inlined)
            continue;
        if (!writer->has_location[site->frame])
            put_location(writer, site->frame);
        sample->location_id[sample->n_location_id++] = site->frame;
    }
}

static void put_sample(const Cost *cost, void *data)
{
    const Writer *writer = data;
    const char *plugin =
        cost->plugin ? names_library(writer->selection->names, cost->plugin)->name : "[host]";
    Pprof__Label labels[] = { label(writer, "thread", thread_label(writer, cost->thread)),
                              label(writer, "plugin", string(writer, plugin)) };
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    int64_t values[METRIC_COUNT];

    list_frames(writer, cost, &sample);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (metric_in(metric, writer->metrics))
            values[sample.n_value++] = cost->amounts.of[metric];
    sample.value = values;
    sample.n_label = G_N_ELEMENTS(labels);
    sample.label = (Pprof__Label *[]){ &labels[0], &labels[1] };
    put(writer, &ONE(sample, &sample));
}

/* Addresses are each file's own, so every mapping begins at 0. Its flags stop pprof from looking
 * for the file, which may be gone or rebuilt. */
static void put_mappings(const Writer *writer)
{
    const Profile *profile = writer->selection->profile;

    for (guint number = 1; number < profile->modules->len; number++) {
        const ProfileModule *module = profile_module(profile, number);
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;

        mapping.id = number;
        mapping.memory_limit = module->end ? module->end : INT64_MAX;
        mapping.filename = string(writer, module->path);
        mapping.build_id = string(writer, module->build_id);
        mapping.has_functions = mapping.has_filenames = true;
        mapping.has_line_numbers = mapping.has_inline_frames = true;
        put(writer, &ONE(mapping, &mapping));
    }
}

static Pprof__ValueType value_type(const Writer *writer, Metric metric)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

    type.type = string(writer, metric_info(metric)->name);
    type.unit = string(writer, unit_name(metric_info(metric)->unit));
    return type;
}

static void put_comments(const Writer *writer)
{
    const Profile *profile = writer->selection->profile;

    for (guint i = 0; i < profile->blind_spots->len; i++) {
        g_autofree char *text =
            describe_blind_spot(&g_array_index(profile->blind_spots, BlindSpotRecord, i));
        const int64_t comment = string(writer, text);

        put(writer, &ONE(comment, (int64_t)comment));
    }
}

static void put_header(const Writer *writer, Metric first)
{
    const Profile *profile = writer->selection->profile;
    const RunRecord *run = &profile_run(profile, 0)->record;
    Pprof__ValueType period = value_type(writer, METRIC_CPU);
    Pprof__Profile header = PPROF__PROFILE__INIT;

    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (metric_in(metric, writer->metrics)) {
            Pprof__ValueType type = value_type(writer, metric);

            put(writer, &ONE(sample_type, &type));
        }
    }
    header.time_nanos = (int64_t)(run->started + run->begin);
    header.duration_nanos = (int64_t)profile_duration(profile);
    header.period_type = &period;
    header.period = run->frequency ? 1000000000 / run->frequency : 0;
    header.default_sample_type = string(writer, metric_info(first)->name);
    put(writer, &header);
}

void export_pprof(const Selection *selection, Metric metric, FILE *out)
{
    const Profile *profile = selection->profile;
    g_autoptr(GByteArray) packed = g_byte_array_new();
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) functions = pairs_new();
    g_autofree bool *has_location = g_new0(bool, profile->frames->len);
    g_autofree int64_t *thread_labels = g_new0(int64_t, profile->threads->len);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint64_t));
    Writer writer = { .selection = selection,
                      .metrics = metrics_of_features(profile->features) | 1U << metric,
                      .gzip = gzip_new(),
                      .packed = packed,
                      .strings = strings,
                      .functions = functions,
                      .has_location = has_location,
                      .thread_labels = thread_labels,
                      .frames = frames };

    string(&writer, ""); /* must be the first */
    put_header(&writer, metric);
    put_comments(&writer);
    put_mappings(&writer);
    selection_walk(selection, writer.metrics, put_sample, &writer);

    g_autoptr(GBytes) file = gzip_finish(writer.gzip);
    (void)fwrite(g_bytes_get_data(file, NULL), 1, g_bytes_get_size(file), out);
}
