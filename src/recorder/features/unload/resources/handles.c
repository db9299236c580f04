/* The dlopen handles that are open, and who opened each. The agent reports the name that dlopen
 * was given and never the result, so a name is matched to a library that is or then gets loaded. */
#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>

#include "recorder/features/unload/bindings/scopes.h"
#include "recorder/features/unload/origin.h"
#include "wire/windows_watch.h"

typedef struct {
    StackId stack;
    bool needs_no_close; /* opened with RTLD_NODELETE, or by Windows for itself */
    bool is_inherited;
    Blame blame;             /* its plugin is NULL until the handle has been claimed */
    unsigned blocked_closes; /* dlclose calls that would have unloaded its owner, but for it */
    bool pins;               /* it came with GET_MODULE_HANDLE_EX_FLAG_PIN */
} OpenHandle;

typedef struct {
    const Module *module;
    GArray *handles; /* OpenHandle, oldest first */
    Timestamp loaded;
    bool came_for_plugin; /* one of Windows' own DLLs, which the host did not need before */
} OpenLibrary;

/* A dlopen whose library is not loaded yet. */
typedef struct {
    const char *name;
    ino_t inode; /* of the file, where the name is a path; or 0 */
    OpenHandle handle;
    uint64_t flags;
} Opening;

typedef struct Handles {
    GHashTable *libraries; /* the start of a load -> OpenLibrary */
    GHashTable *openings;  /* tid -> the thread's latest Opening */
} Handles;

static void free_library(void *data)
{
    g_array_unref(((OpenLibrary *)data)->handles);
    g_free(data);
}

static void start_check(ProcessCheck *check)
{
    check->handles = check_new_state(check, sizeof(Handles));
    *check->handles =
        (Handles){ check_new_table(check, free_library), check_new_table(check, g_free) };
}

static void copy_library(void *start, void *value, void *libraries)
{
    const OpenLibrary *original = value;
    const OpenLibrary copy = { original->module, g_array_copy(original->handles) };

    for (guint i = 0; i < copy.handles->len; i++) {
        OpenHandle *handle = &g_array_index(copy.handles, OpenHandle, i);

        *handle =
            (OpenHandle){ handle->stack, handle->needs_no_close || handle->blame.plugin, true };
    }
    g_hash_table_insert(libraries, start, g_memdup2(&copy, sizeof copy));
}

/* The open handles, without the findings that are the parent's to write. */
static void inherit(ProcessCheck *child, const ProcessCheck *parent)
{
    g_hash_table_foreach(parent->handles->libraries, copy_library, child->handles->libraries);
}

static void add_handle(Handles *handles, const Load *load, const OpenHandle *handle)
{
    OpenLibrary *library = g_hash_table_lookup(handles->libraries, (void *)load->start);

    if (!library || library->module != load->module) {
        library = g_new(OpenLibrary, 1);
        *library = (OpenLibrary){ load->module, g_array_new(false, false, sizeof(OpenHandle)),
                                  load->time };
        g_hash_table_insert(handles->libraries, (void *)load->start, library);
    }
    g_array_append_vals(library->handles, handle, 1);
}

/* A path with a token such as $ORIGIN is known by its last part alone. */
static bool is_path(const char *name)
{
    return strchr(name, '/') && !strchr(name, '$');
}

/* A bare name is the file's own, its soname, or a link such as libz.so for libz.so.1.3. */
static bool is_named(const Opening *opening, const Load *load)
{
    const char *name = basename(opening->name), *file = basename(load->module->path);

    if (opening->inode)
        return opening->inode == load->inode;
    return g_strcmp0(name, module_soname(load->module)) == 0 ||
           (g_str_has_prefix(file, name) && (!file[strlen(name)] || file[strlen(name)] == '.'));
}

static ino_t inode_of(const Thread *thread, const char *name)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%d/%s/%s", thread->tid, *name == '/' ? "root" : "cwd", name);
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void note_opening(ProcessCheck *check, Thread *thread, const AgentNote *note)
{
    const uint64_t flags = note->payload.handle.flags;
    const GPtrArray *loads = address_space_loads(check->process->space);
    const Opening opening = { check_text(check, "%s", note->text),
                              is_path(note->text) ? inode_of(thread, note->text) : 0,
                              { note->stack, flags & RTLD_NODELETE },
                              flags };

    /* The thread's previous dlopen failed. */
    g_hash_table_remove(check->handles->openings, GINT_TO_POINTER(thread->tid));
    for (guint i = 0; i < loads->len; i++) {
        if (is_named(&opening, loads->pdata[i])) {
            add_handle(check->handles, loads->pdata[i], &opening.handle);
            scopes_note_open(check, loads->pdata[i], flags);
            return;
        }
    }
    if (!(flags & RTLD_NOLOAD))
        g_hash_table_insert(check->handles->openings, GINT_TO_POINTER(thread->tid),
                            g_memdup2(&opening, sizeof opening));
}

/* Under Wine the agent sees the result. */
static void note_opened(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    const Load *load = address_space_load_at(check->process->space, note->payload.handle.inside);
    const StackId caller = origin_skip(check->context->stacks, note->stack, TRAIT_WINDOWS_API);
    const bool is_systems = origin_is_system(check->context->stacks, caller, 0);
    const bool pins = note->payload.handle.flags == OPENED_FOR_GOOD;
    /* That is how a DLL stays loaded for a thread of its own, which may outlast the host. */
    const bool holds_itself = note->payload.handle.flags == OPENED_BY_FINDING && load &&
                              load->module == origin_module(check->context->stacks, caller);

    /* Microsoft's static runtime opens those that no process can be without, and leaves them. */
    if (load && !module_has(load->module, TRAIT_WINDOWS_API | TRAIT_WINDOWS_LOADER))
        add_handle(check->handles, load,
                   &(OpenHandle){ caller, pins || holds_itself || is_systems, .pins = pins });
}

static void on_loaded(ProcessCheck *check, const Load *load)
{
    GHashTableIter openings;
    void *opening;

    g_hash_table_iter_init(&openings, check->handles->openings);
    while (g_hash_table_iter_next(&openings, NULL, &opening)) {
        if (is_named(opening, load)) {
            add_handle(check->handles, load, &((const Opening *)opening)->handle);
            scopes_note_open(check, load, ((const Opening *)opening)->flags);
            g_hash_table_iter_remove(&openings);
        }
    }
}

static void on_unmapped(ProcessCheck *check, const Load *load)
{
    g_hash_table_remove(check->handles->libraries, (void *)load->start);
}

static const Module *owner_of(const ProcessCheck *check, const OpenLibrary *library, guint index)
{
    return stacks_plugin(check->context->stacks,
                         g_array_index(library->handles, OpenHandle, index).stack);
}

/* The closer's own latest handle. If it has none, it was handed one, unless it closes a handle
 * whose dlopen was not seen. `open` is the loader's count before the call. */
static void remove_closed(const ProcessCheck *check, OpenLibrary *library, const Module *closer,
                          uint64_t open)
{
    guint index = library->handles->len;

    while (index > 0 && owner_of(check, library, index - 1) != closer)
        index--;
    if (!index && open <= library->handles->len)
        index = library->handles->len;
    if (index)
        g_array_remove_index(library->handles, index - 1);
}

static void note_closing(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    const uint64_t open = note->payload.handle.open;
    const Load *load = address_space_load_at(check->process->space, note->payload.handle.inside);
    OpenLibrary *library =
        load ? g_hash_table_lookup(check->handles->libraries, (void *)load->start) : NULL;
    const Module *closer = stacks_plugin(check->context->stacks, note->stack);

    if (!library)
        return;
    remove_closed(check, library, closer, open);
    /* A dlopen that failed can look like one that found a library of the same name. */
    if (open && library->handles->len >= open)
        g_array_remove_range(library->handles, 0, library->handles->len - (guint)open + 1);

    bool only_its_own = closer != library->module && library->handles->len + 1 >= open;
    for (guint i = 0; i < library->handles->len && only_its_own; i++)
        only_its_own = owner_of(check, library, i) == library->module;
    for (guint i = 0; i < library->handles->len && only_its_own; i++)
        g_array_index(library->handles, OpenHandle, i).blocked_closes++;
}

static bool is_dll(const OpenLibrary *library)
{
    return module_is_pe(library->module);
}

static void claim_library(const Unload *unload, OpenLibrary *library)
{
    const LoadInstance *first = unload->instances->pdata[0];

    for (guint i = 0; i < library->handles->len; i++) {
        OpenHandle *handle = &g_array_index(library->handles, OpenHandle, i);
        const bool is_due =
            !handle->blame.plugin &&
            (!handle->needs_no_close || (is_dll(library) && handle->blocked_closes)) &&
            !(handle->is_inherited && unload->at_exit && !handle->blocked_closes);
        const Origin origin = is_due ? origin_of(unload, handle->stack) : ORIGIN_ELSEWHERE;

        if (origin == ORIGIN_OWN ||
            (origin == ORIGIN_ON_BEHALF && (!unload->at_exit || handle->blocked_closes)))
            handle->blame = origin_blame(unload, handle->stack);
        library->came_for_plugin |= handle->blame.plugin &&
                                    module_has(library->module, TRAIT_SYSTEM_DLL) &&
                                    library->loaded > first->load.time;
    }
}

static void claim_libraries(const Unload *unload)
{
    OpenLibrary *library;

    FOR_EACH_VALUE(library, unload->check->handles->libraries)
        claim_library(unload, library);
}

static void write_library(ProcessCheck *check, const OpenLibrary *library)
{
    const bool is_hosts = library->module->role == MODULE_HOST && !library->came_for_plugin;

    for (guint i = 0; i < library->handles->len; i++) {
        const OpenHandle *handle = &g_array_index(library->handles, OpenHandle, i);
        PendingFinding finding = { is_hosts ? FINDING_HOST_HANDLE : FINDING_HANDLE, handle->blame,
                                   handle->stack, .count = 1,
                                   .subject = basename(library->module->path) };

        if (!handle->blame.plugin)
            continue;
        /* The host did try to unload the plugin, and this handle is why it is still there. */
        if (handle->blocked_closes) {
            finding.blame.flags = 0;
            check_write_finding(
                check,
                &(PendingFinding){ handle->pins ? FINDING_PINNED_FOR_GOOD : FINDING_PINNED_SELF,
                                   finding.blame, handle->stack, .count = handle->blocked_closes });
        }
        if (!handle->needs_no_close)
            check_write_finding(check, &finding);
    }
}

static void write_libraries(ProcessCheck *check)
{
    const OpenLibrary *library;

    FOR_EACH_VALUE(library, check->handles->libraries)
        write_library(check, library);
}

const CheckHandlers handles_check = {
    .start = start_check,
    .inherit = inherit,
    .note[NOTE_OPENING] = note_opening,
    .note[NOTE_OPENED] = note_opened,
    .note[NOTE_CLOSING] = note_closing,
    .loaded = on_loaded,
    .unmapped = on_unmapped,
    .claim = claim_libraries,
    .stopped = write_libraries,
};
