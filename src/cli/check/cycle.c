#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/check/run.h"
#include "cli/cli.h"
#include "cli/install.h"
#include "recorder/hosts/windows_launcher.h"
#include "symbols/image.h"

enum { DEFAULT_CYCLES = 5, MAX_CYCLES = 1000000 };

typedef struct {
    const char *library;
    const char *progress; /* the file that agent/check/cycle_host.c describes */
    bool is_dll;
} Cycle;

/* `code` is GetLastError's. */
static const char *explain_windows_error(const char *code)
{
    static const struct {
        const char *code, *text;
    } errors[] = {
        { "126", "a DLL that it needs is missing. Put that beside it, or its folder in WINEPATH" },
        { "127",
          "a DLL that it needs lacks a function. If that is its host, use `plugprof check`" },
        { "193", "it, or a DLL that it needs, is damaged or is not for x86-64" },
        { "1114", "its DllMain failed, or that of a DLL that it needs" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++)
        if (g_str_equal(code, errors[i].code))
            return errors[i].text;
    return "set WINEDEBUG=warn+module to see why";
}

static char *explain_refusal(const Cycle *cycle, const char *progress, int *status)
{
    g_auto(GStrv) words = g_strsplit(progress, " ", 3);

    if (g_strv_length(words) < 3)
        return g_strdup(progress);
    if (g_str_equal(words[0], "!call")) {
        *status = EXIT_OUR_FAILURE;
        return g_strdup_printf("%s exports no function '%s'. `%s` lists those that it does; a "
                               "C++ function needs extern \"C\"",
                               cycle->library, words[2], cycle->is_dll ? "objdump -p" : "nm -D");
    }
    if (cycle->is_dll)
        return g_strdup_printf("cannot load the DLL in cycle %s (error %s): %s", words[1], words[2],
                               explain_windows_error(words[2]));
    if (g_str_has_prefix(words[2], cycle->library) && strstr(words[2], g_strerror(ENOENT)))
        *status = EXIT_NOT_FOUND;
    return g_strdup_printf("cannot load the library in cycle %s: %s. %s", words[1], words[2],
                           strstr(words[2], "undefined symbol")
                               ? "It needs its own host: use `plugprof check`"
                               : "Check its path, and check its dependencies with `ldd`");
}

static char *explain(void *data, const char *ending, int *status)
{
    const Cycle *cycle = data;
    g_autofree char *progress = NULL;

    if (!g_file_get_contents(cycle->progress, &progress, NULL, NULL) || !*progress)
        return g_strdup(ending);
    if (*progress == '!')
        return explain_refusal(cycle, progress, status);
    if (*status)
        return g_strdup_printf("failed %s: %s", progress, ending ?: "the host ended");
    if (g_str_has_prefix(progress, "at exit"))
        return NULL;
    *status = EXIT_INCOMPLETE;
    return g_strdup_printf("the library called exit %s, so the cycles were not finished", progress);
}

static bool never_started(void *data)
{
    g_autofree char *progress = NULL;

    return g_file_get_contents(((const Cycle *)data)->progress, &progress, NULL, NULL) &&
           (g_str_has_prefix(progress, "!load 1 ") || g_str_has_prefix(progress, "!call "));
}

/* A clause that says why the file cannot be cycled as a DLL, or NULL. */
static const char *find_fault_of_dll(const ImageFacts *facts)
{
    if (facts->is_managed)
        return "it is an assembly for .NET. Run its host with `plugprof check` to check the native "
               "DLLs that it loads";
    if (facts->word_size != 8)
        return "it is a 32-bit file. Use its build for x86-64";
    if (facts->arch != arch_native())
        return "it is for another processor than this machine's";
    if (facts->is_program)
        return "it is a program. Use `plugprof check -- wine PROGRAM`";
    return facts->damage;
}

/* A name with no slash that is not a file here is left to the 64-bit loader's search. */
static int find_library(const char *name, char **path, const Arch **arch, bool *is_dll)
{
    g_autoptr(GError) error = NULL;
    const int fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const int failure = fd < 0 ? errno : 0;

    *path = fd < 0 ? g_strdup(name) : g_strconcat(strchr(name, '/') ? "" : "./", name, NULL);
    *arch = arch_native();
    if (failure == ENOENT && *name && !strchr(name, '/'))
        return 0;
    if (failure) {
        cli_say("cannot read %s: %s. Check the path", name, g_strerror(failure));
        return failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }

    g_autoptr(Image) image = image_open(fd, NULL, &error);
    close(fd);
    if (!image) {
        cli_say("%s is not a shared library (%s). Name a .so file, or a DLL for x86-64", name,
                error->message);
        return EXIT_CANNOT_RUN;
    }
    *is_dll = image_facts(image)->format == IMAGE_PE;
    if (*is_dll && find_fault_of_dll(image_facts(image))) {
        cli_say("cannot load %s: %s", name, find_fault_of_dll(image_facts(image)));
        return EXIT_CANNOT_RUN;
    }
    *arch = image_facts(image)->arch;
    return 0;
}

static const char *host_for(const Arch *arch, bool is_dll)
{
    if (is_dll)
        return "../check/cycle_windows/cycle.exe";
    return arch->word_size == 4 ? "../check/cycle32" : "../check/cycle64";
}

static int cycle(CheckFlags *flags, const char *library, int count, char **symbols)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = NULL;
    g_auto(Scratch) progress = { NULL };
    const Arch *arch;
    bool is_dll = false;
    const int status = find_library(library, &path, &arch, &is_dll);

    if (status)
        return status;

    g_autofree char *host = install_find(host_for(arch, is_dll), arch, &error);
    g_autofree char *launcher = host && is_dll ? windows_launcher_prepare(path, &error) : NULL;
    if (error || !scratch_init(&progress, &error))
        return cli_fail(error, EXIT_OUR_FAILURE);

    g_autofree char *cycles = g_strdup_printf("%d", count);
    g_autoptr(GPtrArray) command = g_ptr_array_new();
    char *const words[] = { launcher, host, progress.path, cycles, path };
    flags->compares_descriptors = !is_dll; /* those of a DLL's host are Wine's */
    for (size_t i = !launcher; i < G_N_ELEMENTS(words); i++)
        g_ptr_array_add(command, words[i]);
    for (char **symbol = symbols; symbol && *symbol; symbol++)
        g_ptr_array_add(command, *symbol);
    g_ptr_array_add(command, NULL);
    return check_run(
        flags, (char **)command->pdata,
        &(Explainer){ explain, never_started, &(Cycle){ path, progress.path, is_dll } });
}

static int run_cycle(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new("LIBRARY");
    static CheckFlags flags;
    g_auto(GStrv) symbols = NULL;
    int count = DEFAULT_CYCLES;
    const GOptionEntry entries[] = {
        { "cycles", 'n', 0, G_OPTION_ARG_INT, &count, "Load and unload it this often (5)", "N" },
        { "call", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &symbols,
          "Call `void SYMBOL(void)` after each load; repeatable", "SYMBOL" },
        { NULL },
    };

    cli_add_options(context, entries);
    check_flags_init(&flags, context);
    g_option_context_set_summary(
        context, "Loads a library, calls its functions and unloads it, several times in a host of\n"
                 "our own, and says what it leaves behind. The exit status is that of `check`.\n"
                 "A Windows DLL is loaded under Wine.");
    g_option_context_set_description(context,
                                     "Examples:\n"
                                     "  plugprof cycle ./plugin.so\n"
                                     "  plugprof cycle -n 3 --call init --call work ./plugin.so\n"
                                     "  plugprof cycle --call init driver.dll\n");
    if (!cli_parse(context, &argc, &argv))
        return EXIT_OUR_FAILURE;
    if (argc != 1) {
        cli_say("name one library. For example: plugprof cycle ./plugin.so");
        return EXIT_OUR_FAILURE;
    }
    if (count < 1 || count > MAX_CYCLES) {
        cli_say("-n takes 1 to %d cycles", MAX_CYCLES);
        return EXIT_OUR_FAILURE;
    }
    return cycle(&flags, argv[0], count, symbols);
}

const Command cycle_command = { "cycle", "Load and unload a library, and say what it leaves behind",
                                run_cycle };
