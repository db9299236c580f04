/* A finding's address and labelled stacks, from the recorder's writer to each format. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "profile/load.h"
#include "recorder/output/findings.h"
#include "report/verdict/formats.h"

static StackId stack_of(Stacks *stacks, const char *marker)
{
    return stacks_push(stacks, (StackId){ 0 }, stacks_marker(stacks, marker));
}

/* Adds a recording of one finding in the plugin `name`. Its third stack is the marker `last`. */
static void add_recording(Profile *profile, const char *name, const char *last)
{
    const int fd = memfd_create("recording", MFD_CLOEXEC);
    const int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Image) image = image_open(program, &(ImageOrigin){ .path = name }, NULL);
    g_autoptr(Process) process = process_new(1, 0, 0);
    Stacks *stacks = stacks_new(NULL);
    Emitter *emitter = emitter_new(stacks, 0);
    const LabelledStack more[] = { { "freed", stack_of(stacks, "[second]") },
                                   { "not known" },
                                   { "<waited>", stack_of(stacks, last) } };
    const Blame blame = { stacks_add_module(stacks, name, image, MODULE_PLUGIN, NULL), .load = 1 };

    emitter_begin_file(emitter, recording_writer_new(dup(fd), path),
                       &(RunRecord){ .features = FEATURE_CHECK });
    finding_write(emitter, process,
                  &(PendingFinding){ FINDING_MUTEX_DESTROYED, blame, stack_of(stacks, "[own]"),
                                     stack_of(stacks, "[first]"), .count = 1,
                                     .address = 0x7f00deadbeef, more, G_N_ELEMENTS(more) });
    g_assert_true(emitter_collect_names(emitter, 60000));
    g_assert_true(emitter_flush(emitter, NULL));
    emitter_free(emitter);
    stacks_free(stacks);

    g_autoptr(ProfileLoader) loader = profile_loader_open(profile, path, NULL);
    while (profile_loader_step(loader))
        continue;
    close(program);
    close(fd);
}

static void write_text(const Verdict *verdict, FILE *out)
{
    verdict_print(verdict, &(Terminal){ out });
}

static void write_json(const Verdict *verdict, FILE *out)
{
    g_autoptr(json_t) json = json_of_verdict(verdict);

    g_assert_cmpint(json_dumpf(json, out, 0), ==, 0);
}

static void write_junit(const Verdict *verdict, FILE *out)
{
    verdict_write_junit(verdict, NULL, out);
}

static void write_sarif(const Verdict *verdict, FILE *out)
{
    verdict_write_sarif(verdict, NULL, "/", out);
}

typedef struct {
    const char *test;
    void (*write)(const Verdict *verdict, FILE *out);
    const char *pattern;
} Format;

/* The second recording's stacks have other numbers in the profile than in their file. */
static void test_format(const void *data)
{
    const Format *format = data;
    g_autoptr(Profile) profile = profile_new();
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    add_recording(profile, "/a.so", "[third of a]");
    add_recording(profile, "/b.so", "[third of b]");

    g_autoptr(Verdict) verdict = verdict_new(profile, NULL);
    format->write(verdict, out);
    g_assert_cmpint(fclose(out), ==, 0);
    g_test_message("%s", text);
    g_assert_true(g_pattern_match_simple(format->pattern, text));
    g_assert_null(strstr(text, "not known"));
    free(text);
}

int main(int argc, char **argv)
{
    static const Format formats[] = {
        { "/text_has_each_stack_and_the_address", write_text,
          "*[third of a]*b.so*locked at:*[own]*destroyed at:*[first]*freed at:*[second]*"
          "<waited> at:*[third of b]*address is 0x7f00deadbeef*" },
        { "/json_has_each_stack_and_the_address", write_json,
          "*[third of a]*b.so*\"address\": \"0x7f00deadbeef\", \"stacks\": [{\"label\": "
          "\"destroyed\", \"frames\"*[first]*\"freed\"*[second]*\"<waited>\"*[third of b]*"
          "\"other_label\": \"destroyed\", \"other_stack\"*[first]*" },
        { "/junit_has_each_stack_and_the_address", write_junit,
          "*[third of a]*b.so*freed at:*[second]*&lt;waited&gt; at:*[third of b]*0x7f00deadbeef*" },
        { "/sarif_has_each_stack_and_the_address", write_sarif,
          "*[third of a]*b.so*0x7f00deadbeef*destroyed at*[first]*freed at*[second]*<waited> "
          "at*[third of b]*" },
    };

    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        g_test_add_data_func(formats[i].test, &formats[i], test_format);
    return g_test_run();
}
