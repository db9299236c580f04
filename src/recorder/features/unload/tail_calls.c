#include "recorder/features/unload/tail_calls.h"

#include <string.h>

#include "arch/tail_calls.h"

struct TailCalls {
    GHashTable *sites; /* Module -> GArray of addresses in its file */
};

/* Whether a parameter of a demangled name is passed in one general register. */
static bool is_word_sized(const char *type)
{
    return g_regex_match_simple(
        "^([^(<]*[*&]|(unsigned )?(char|short|int|long|long long)|bool|std::align_val_t)$", type, 0,
        0);
}

static bool is_new(const char *name)
{
    return g_str_has_prefix(name, "_Znwm") || g_str_has_prefix(name, "_Znam");
}

/* A program may declare an operator new with any further parameters. */
static bool is_new_with_no_stack_arguments(const char *name)
{
    enum { FEWEST_ARGUMENT_REGISTERS = 6 };

    if (!is_new(name))
        return false;

    g_autofree char *plain = demangle(name);
    const char *list = strchr(plain, '(');
    if (!list || !g_str_has_suffix(plain, ")"))
        return false;
    plain[strlen(plain) - 1] = '\0';

    g_auto(GStrv) types = g_strsplit(list + 1, ", ", -1);
    for (char **type = types; *type; type++)
        if (!is_word_sized(*type))
            return false;
    return g_strv_length(types) <= FEWEST_ARGUMENT_REGISTERS;
}

/* These return something to release, take no arguments on the stack, and ignore their return
 * address. A pattern could match a function that does not. */
static bool acquires(const char *name)
{
    /* clang-format off */
    static const char *const names[] = {
        "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign", "valloc",
        "pvalloc", "posix_memalign", "strdup", "__strdup", "strndup", "__strndup", "wcsdup",
        "realpath", "canonicalize_file_name", "get_current_dir_name", "getcwd", "getline",
        "getdelim", "__getdelim", "getaddrinfo", "getifaddrs", "scandir", "scandir64", "regcomp",
        "iconv_open", "newlocale", "mmap", "mmap64", "shmat",
        "open", "open64", "openat", "openat64", "__open_2", "__open64_2", "creat", "creat64",
        "fopen", "fopen64", "fdopen", "tmpfile", "tmpfile64", "popen", "opendir", "mkstemp",
        "mkstemp64", "mkostemp", "mkostemp64", "shm_open", "memfd_create", "dup", "pipe", "pipe2",
        "socket", "socketpair", "accept", "accept4", "epoll_create", "epoll_create1", "eventfd",
        "signalfd", "timerfd_create", "inotify_init", "inotify_init1", "pidfd_open", "recvmsg",
        "pthread_create", "pthread_key_create", "timer_create",
        "g_malloc", "g_malloc0", "g_malloc_n", "g_malloc0_n", "g_try_malloc", "g_try_malloc0",
        "g_realloc", "g_strdup", "g_strndup", "g_memdup2", "g_slice_alloc", "g_slice_alloc0",
        "PyMem_Malloc", "PyMem_Calloc", "PyMem_RawMalloc", "PyMem_RawCalloc",
        "palloc", "palloc0", "pstrdup", "MemoryContextAlloc", "MemoryContextAllocZero",
        "MemoryContextStrdup", "ngx_alloc", "ngx_calloc", "ngx_palloc", "ngx_pcalloc",
        "sqlite3_malloc", "sqlite3_malloc64", "CRYPTO_malloc", "CRYPTO_zalloc", NULL
    };
    /* clang-format on */

    return g_strv_contains(names, name) || is_new_with_no_stack_arguments(name);
}

TailCalls *tail_calls_new(void)
{
    TailCalls *tail_calls = g_new(TailCalls, 1);

    tail_calls->sites = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return tail_calls;
}

void tail_calls_free(TailCalls *tail_calls)
{
    g_hash_table_unref(tail_calls->sites);
    g_free(tail_calls);
}

static bool function_start(void *image, uint64_t address, uint64_t *start)
{
    return elf_image_function_start(image, address, start);
}

static GArray *find_jumps(ElfImage *image, bool (*is_target)(const char *name))
{
    const ImageFacts *facts = elf_image_facts(image);
    GArray *sites = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);
    ImageImports imports = { slots };

    elf_image_import_slots(image, is_target, &imports);
    for (unsigned i = 0; i < facts->segment_count && g_hash_table_size(slots); i++) {
        const ImageSegment *segment = &facts->segments[i];
        const TailCallSearch search = { elf_image_segment_bytes(image, segment),
                                        segment->address,
                                        segment->file_size,
                                        imports.plt_start,
                                        imports.plt_end,
                                        slots,
                                        function_start,
                                        image };

        if (segment->executable && search.code)
            arch_find_tail_calls(facts->arch, &search, sites);
    }
    return sites;
}

static bool is_new_with_stack_arguments(const char *name)
{
    return is_new(name) && !is_new_with_no_stack_arguments(name);
}

/* A last site of 0 stands for the jumps that must stay. The agent stops there, so it stays open. */
static GArray *find_sites(ElfImage *image)
{
    GArray *sites = find_jumps(image, acquires);
    g_autoptr(GArray) staying = find_jumps(image, is_new_with_stack_arguments);

    if (staying->len)
        g_array_append_vals(sites, &(uint64_t){ 0 }, 1);
    return sites;
}

static const GArray *sites_of(TailCalls *tail_calls, const Module *module)
{
    GArray *sites = g_hash_table_lookup(tail_calls->sites, module);

    if (!sites) {
        sites = find_sites(module->image);
        g_hash_table_insert(tail_calls->sites, (void *)module, sites);
    }
    return sites;
}

void tail_calls_note_load(TailCalls *tail_calls, LoadInstance *instance)
{
    if (instance->load.module->role == MODULE_PLUGIN)
        instance->open_tail_calls = sites_of(tail_calls, instance->load.module)->len;
}

/* A probe has put its own jump in the place of the function's first instructions. */
static bool is_moved(const ProcessCheck *check, uint64_t site)
{
    const ProbeMap *map = address_space_probes(check->process->space);
    g_autoptr(GPtrArray) probes =
        map && site ? probe_map_list(map, site - (PROBE_JUMP_SIZE - 1), site + 1) : NULL;

    return probes && probes->len;
}

uint64_t tail_calls_next(TailCalls *tail_calls, ProcessCheck *check, uint64_t inside, uint64_t done)
{
    LoadInstance *instance = check_instance_at(check, inside);

    if (!instance || !instance->open_tail_calls)
        return 0;

    const GArray *sites = sites_of(tail_calls, instance->load.module);
    uint64_t wanted = done;

    instance->open_tail_calls = 0;
    for (guint i = 0; i < sites->len; i++) {
        const uint64_t in_file = g_array_index(sites, uint64_t, i);
        const uint64_t site = in_file ? instance->load.bias + in_file : 0;

        if (!is_moved(check, site) && !wanted--) {
            instance->open_tail_calls = sites->len - i;
            return site;
        }
    }
    return 0;
}

void tail_calls_note_end(ProcessCheck *check, const LoadInstance *instance)
{
    if (instance->open_tail_calls && instance->load.module->selected)
        check_blind_spot(check, "tail_calls", 0,
                         "%s has functions that end in a jump to malloc or the like, and its code "
                         "was not patched, so what they return counts as the host's. Build it "
                         "with -fno-optimize-sibling-calls",
                         basename(instance->load.module->path));
}
