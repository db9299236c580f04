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
Diagnosis examine_agent(const Arch *arch)
{
    const char *remedy = arch == arch_native()
                             ? "no heap can be recorded"
                             : "32-bit hosts get CPU data only; it takes libc6-i386, and plugprof "
                               "built with gcc-multilib installed";
    g_autoptr(GError) error = NULL;
    g_autofree char *agent = install_find(AGENT_FILE, arch, &error);
    g_autofree char *complaint = NULL;
    int status;

    if (!agent ||
        !g_spawn_sync(NULL, (char *[]){ (char *)arch->loader, "--list", agent, NULL }, NULL,
                      G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &complaint, &status, &error))
        return diagnose(HEALTH_FAILS, "%s; %s", error->message, remedy);
    if (status != 0)
        return diagnose(HEALTH_FAILS, "it does not load (%s); %s", g_strchomp(complaint), remedy);
    return diagnose(HEALTH_OK, "%s", agent);
}

typedef enum { NAMES_EXPORTED, NAMES_ALL, NAMES_AND_LINES } Naming;

typedef struct {
    Naming naming;
    GArray *addresses; /* where to look for lines */
} Survey;

static bool note_function(const ImageSymbol *symbol, void *data)
{
    Survey *survey = data;

    if (symbol->is_function && !symbol->is_exported)
        survey->naming = NAMES_ALL;
    if (symbol->is_function && symbol->size && survey->addresses->len < FUNCTIONS_TRIED)
        g_array_append_vals(survey->addresses, &symbol->address, 1);
    return true;
}

static void note_line(const SourceLevel *level, void *survey)
{
    if (level->line > 0)
        ((Survey *)survey)->naming = NAMES_AND_LINES;
}

/* A stripped program names no function, so places spread over its code are tried too. */
static void add_code_addresses(const ImageFacts *facts, GArray *addresses)
{
    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];

        for (unsigned part = 0; segment->executable && part < FUNCTIONS_TRIED; part++) {
            const uint64_t address = segment->address + segment->size * part / FUNCTIONS_TRIED;

            g_array_append_val(addresses, address);
        }
    }
}

static Naming naming_of(Image *image)
{
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(uint64_t));
    Survey survey = { NAMES_EXPORTED, addresses };

    image_foreach_symbol(image, note_function, &survey);
    add_code_addresses(image_facts(image), addresses);
    for (guint i = 0; i < addresses->len && survey.naming != NAMES_AND_LINES; i++)
        image_describe(image, g_array_index(addresses, uint64_t, i), note_line, &survey);
    return survey.naming;
}

static Image *open_image(const char *path, GError **error)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (file < 0) {
        g_set_error_literal(error, G_FILE_ERROR, g_file_error_from_errno(errno), g_strerror(errno));
        return NULL;
    }

    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    Image *image = image_open(file, &(ImageOrigin){ absolute }, error);
    close(file);
    return image;
}

Diagnosis examine_libc_debug_information(void)
{
    g_autoptr(GError) error = NULL;
    Dl_info libc = { .dli_fname = "" };

    dladdr(gnu_get_libc_version(), &libc);

    g_autoptr(Image) image = open_image(libc.dli_fname, &error);
    if (!image)
        return diagnose(HEALTH_LIMITED, "cannot read libc: %s", error->message);
    if (naming_of(image) != NAMES_AND_LINES)
        return diagnose(HEALTH_LIMITED,
                        "libc's inner functions will show as offsets; for their names, install "
                        "libc6-dbg (glibc-debuginfo on Fedora)");
    return diagnose(HEALTH_OK, "libc has names and lines");
}

Diagnosis examine_binary(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Image) image = open_image(path, &error);

    if (!image)
        return diagnose(HEALTH_FAILS, "%s; name a library or a program", error->message);

    const Naming naming = naming_of(image);
    if (naming == NAMES_AND_LINES)
        return diagnose(HEALTH_OK, "names and lines");
    if (naming == NAMES_ALL)
        return diagnose(HEALTH_LIMITED,
                        "names, but no lines or inlined functions; build it with -g");
    return diagnose(HEALTH_LIMITED,
                    "stripped, so only exported functions have names; keep its symbols, or "
                    "install its debug file");
}
