#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <unistd.h>

#include "cli/doctor/checks.h"
#include "cli/install.h"
#include "symbols/image.h"

enum { FUNCTIONS_TRIED = 64 };

/* The dynamic loader, run as a program, maps a library and all that it needs. */
Diagnosis examine_agent(unsigned word_size)
{
    const char *loader = word_size == 8 ? "/lib64/ld-linux-x86-64.so.2" : "/lib/ld-linux.so.2";
    const char *remedy = word_size == 8
                             ? "no heap can be recorded"
                             : "32-bit hosts get CPU data only; it takes libc6-i386, and plugprof "
                               "built with gcc-multilib installed";
    g_autoptr(GError) error = NULL;
    g_autofree char *agent = install_find(AGENT_FILE, word_size, &error);
    g_autofree char *complaint = NULL;
    int status;

    if (!agent ||
        !g_spawn_sync(NULL, (char *[]){ (char *)loader, "--list", agent, NULL }, NULL,
                      G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &complaint, &status, &error))
        return diagnose(HEALTH_FAILS, "%s; %s", error->message, remedy);
    if (status != 0)
        return diagnose(HEALTH_FAILS, "it does not load (%s); %s", g_strchomp(complaint), remedy);
    return diagnose(HEALTH_OK, "%s", agent);
}

/* What is known of a file's first functions. */
typedef struct {
    ElfImage *image;
    GArray *addresses;
    bool has_local_names, has_lines;
} Survey;

static bool note_function(const ImageSymbol *symbol, void *data)
{
    Survey *survey = data;

    if (!symbol->is_function)
        return true;
    survey->has_local_names |= !symbol->is_exported;
    if (symbol->size && survey->addresses->len < FUNCTIONS_TRIED)
        g_array_append_vals(survey->addresses, &symbol->address, 1);
    return true;
}

static void note_line(const SourceLevel *level, void *survey)
{
    ((Survey *)survey)->has_lines |= level->line > 0;
}

/* A stripped program names no function, so places spread over its code are tried too. */
static void add_code_addresses(Survey *survey)
{
    const ImageFacts *facts = elf_image_facts(survey->image);

    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];

        for (unsigned part = 0; segment->executable && part < FUNCTIONS_TRIED; part++) {
            const uint64_t address = segment->address + segment->size * part / FUNCTIONS_TRIED;

            g_array_append_val(survey->addresses, address);
        }
    }
}

static bool survey_file(const char *path, Survey *survey, GError **error)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (file < 0) {
        g_set_error_literal(error, G_FILE_ERROR, g_file_error_from_errno(errno), g_strerror(errno));
        return false;
    }

    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autoptr(ElfImage) image = elf_image_open(file, &(ImageOrigin){ absolute }, error);
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(uint64_t));
    close(file);
    if (!image)
        return false;

    *survey = (Survey){ image, addresses };
    elf_image_foreach_symbol(image, note_function, survey);
    add_code_addresses(survey);
    for (guint i = 0; i < addresses->len && !survey->has_lines; i++)
        elf_image_describe(image, g_array_index(addresses, uint64_t, i), note_line, survey);
    return true;
}

Diagnosis examine_libc_debug_information(void)
{
    g_autoptr(GError) error = NULL;
    Dl_info libc;
    Survey survey;

    if (!dladdr(gnu_get_libc_version(), &libc) || !survey_file(libc.dli_fname, &survey, &error))
        return diagnose(HEALTH_LIMITED, "cannot read libc%s%s", error ? ": " : "",
                        error ? error->message : "");
    if (!survey.has_lines)
        return diagnose(HEALTH_LIMITED,
                        "libc's inner functions will show as offsets; for their names, install "
                        "libc6-dbg (glibc-debuginfo on Fedora)");
    return diagnose(HEALTH_OK, "libc has names and lines");
}

Diagnosis examine_binary(const char *path)
{
    g_autoptr(GError) error = NULL;
    Survey survey;

    if (!survey_file(path, &survey, &error))
        return diagnose(HEALTH_FAILS, "%s; name a library or a program", error->message);
    if (survey.has_lines)
        return diagnose(HEALTH_OK, "names and lines");
    if (survey.has_local_names)
        return diagnose(HEALTH_LIMITED,
                        "names, but no lines or inlined functions; build it with -g");
    return diagnose(HEALTH_LIMITED,
                    "stripped, so only exported functions have names; keep its symbols, or "
                    "install its debug file");
}
