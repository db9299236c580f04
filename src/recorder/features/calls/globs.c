#include "recorder/features/calls/globs.h"

#include <fnmatch.h>

#include "arch/code_pointers.h"
#include "recorder/os/procfs.h"
#include "symbols/names.h"

#define GLOB_AUDIO "@audio"
#define GLOB_ENTRY "@entry"
#define GLOB_REGIONS "@regions"

/* What has been chosen in one module. */
typedef struct {
    GHashTable *chosen; /* address -> Selected */
    bool is_searched;   /* as a plugin */
    bool is_audio;      /* it has the entry point of an audio format */
    bool has_match;     /* in it, or by way of it */
} Choice;

struct CallGlobs {
    const char *const *patterns;
    GHashTable *matched; /* the globs that have */
    GHashTable *modules; /* Module -> Choice */
};

static void free_choice(void *choice)
{
    g_hash_table_unref(((Choice *)choice)->chosen);
    g_free(choice);
}

CallGlobs *call_globs_new(const char *const *patterns)
{
    CallGlobs *globs = g_new(CallGlobs, 1);

    *globs = (CallGlobs){ patterns, g_hash_table_new(g_str_hash, g_str_equal),
                          g_hash_table_new_full(NULL, NULL, NULL, free_choice) };
    return globs;
}

void call_globs_free(CallGlobs *globs)
{
    g_hash_table_unref(globs->modules);
    g_hash_table_unref(globs->matched);
    g_free(globs);
}

/* One pass over a module. */
typedef struct {
    CallGlobs *globs;
    const Load *load;
    Image *image;
    Choice *choice;
} GlobSearch;

static Selected *select_function(Choice *choice, Image *image, uint64_t address)
{
    GHashTable *chosen = choice->chosen;
    Selected *selected = g_hash_table_lookup(chosen, GSIZE_TO_POINTER(address));
    ImageSymbol symbol;

    if (selected)
        return selected;
    selected = g_new(Selected, 1);
    *selected = (Selected){ address };
    if (image_symbol_at(image, address, &symbol) && symbol.address == address)
        *selected = (Selected){ address, symbol.size, symbol.name };
    g_hash_table_insert(chosen, GSIZE_TO_POINTER(address), selected);
    return selected;
}

static void time_function(Selected *selected)
{
    selected->is_timed = true;
    selected->only_from_outside = false;
}

/* Removes a C++ function's parameters, and what follows them. */
static void cut_parameters(char *name)
{
    char *place = strrchr(name, ')');

    for (int depth = 0; place && place > name; place--) {
        depth += (*place == ')') - (*place == '(');
        if (!depth) {
            *place = '\0';
            return;
        }
    }
}

/* A glob may give the symbol, the demangled name, or that without its parameters. A clone such as
 * f.isra.0 goes by the name of f. */
static bool match_symbol(const ImageSymbol *symbol, void *data)
{
    GlobSearch *search = data;

    /* These two are pieces of a function, and running one is not a call of it. */
    if (!symbol->is_function || strstr(symbol->name, ".cold") || strstr(symbol->name, ".part."))
        return true;

    g_autofree char *full = name_of_function(symbol->name);
    g_autofree char *bare = g_strdup(full);

    cut_parameters(bare);
    for (const char *const *glob = search->globs->patterns; *glob; glob++) {
        if (fnmatch(*glob, symbol->name, 0) && fnmatch(*glob, full, 0) && fnmatch(*glob, bare, 0) &&
            !g_str_equal(*glob, full))
            continue;
        /* The start-up code that the toolchain adds has no size. */
        if (!symbol->size && !image_function_size(search->image, symbol->address) &&
            !g_str_equal(*glob, symbol->name))
            continue;

        Selected *selected = select_function(search->choice, search->image, symbol->address);
        time_function(selected);
        selected->is_named = search->choice->has_match = true;
        g_hash_table_add(search->globs->matched, (char *)*glob);
    }
    return true;
}

static void add_entry(GlobSearch *search, uint64_t address)
{
    Selected *selected = select_function(search->choice, search->image, address);
    selected->only_from_outside |= !selected->is_timed;
    selected->is_timed = search->choice->has_match = true;
    g_hash_table_add(search->globs->matched, GLOB_ENTRY);
}

static bool add_if_exported(const ImageSymbol *symbol, void *data)
{
    GlobSearch *search = data;

    if (symbol->is_function && symbol->is_exported &&
        (symbol->size || image_function_size(search->image, symbol->address)))
        add_entry(search, symbol->address);
    return true;
}

static void add_if_function(void *data, uint64_t address)
{
    GlobSearch *search = data;
    const Load *load = search->load;

    if (address >= load->start && address < load->end &&
        image_function_size(search->image, address - load->bias))
        add_entry(search, address - load->bias);
}

/* Functions whose address is in the module's relocated data, or is computed by its code. */
static void add_address_taken(GlobSearch *search, Process *process)
{
    const ImageFacts *facts = image_facts(search->image);
    const Arch *arch = address_space_arch(process->space);

    for (const ImageSegment *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++) {
        if (!segment->writable && !segment->executable)
            continue;

        const uint64_t start = search->load->bias + segment->address;
        g_autofree uint8_t *bytes = g_malloc(segment->file_size);
        const size_t size = procfs_read_memory(address_space_memory(process->space), start,
                                               segment->file_size, bytes);

        if (segment->executable)
            code_foreach_pointer(arch, bytes, size, start, add_if_function, search);
        for (size_t offset = -start % arch->word_size;
             segment->writable && offset + arch->word_size <= size; offset += arch->word_size) {
            uint64_t word = 0;

            memcpy(&word, bytes + offset, arch->word_size);
            add_if_function(search, word);
        }
    }
}

static Choice *choice_in(CallGlobs *globs, Module *module)
{
    Choice *choice = g_hash_table_lookup(globs->modules, module);

    if (!choice) {
        choice = g_new(Choice, 1);
        *choice = (Choice){ g_hash_table_new_full(NULL, NULL, NULL, g_free) };
        g_hash_table_insert(globs->modules, module, choice);
    }
    return choice;
}

const Selected *call_globs_add_audio(CallGlobs *globs, Module *from, const Load *load,
                                     const AudioFunction *function)
{
    if (function->may_be_hosts && !load->module->selected)
        return NULL;

    Choice *choice = choice_in(globs, load->module);
    Selected *selected =
        select_function(choice, load->module->image, function->address - load->bias);
    AudioFunction *known = &selected->audio;

    if (!function->role) {
        known->step = function->step;
        return selected;
    }
    if (!known->role) {
        known->role = function->role;
        known->may_be_hosts = function->may_be_hosts;
        memcpy(known->label, function->label, sizeof known->label);
    } else if (!g_str_equal(known->label, function->label)) {
        *known->label = '\0'; /* it serves several plugins */
    }
    time_function(selected);
    choice->has_match = choice_in(globs, from)->has_match = true;
    g_hash_table_add(globs->matched, GLOB_AUDIO);
    return selected;
}

/* Takes over `steps`. Returns whether there are any. */
static bool add_steps(CallGlobs *globs, const Load *load, GArray *steps)
{
    bool has_any = false;

    for (guint i = 0; i < steps->len; i++) {
        const AudioFunction *step = &g_array_index(steps, AudioFunction, i);

        if (step->address >= load->start && step->address < load->end)
            has_any = call_globs_add_audio(globs, load->module, load, step);
    }
    g_array_unref(steps);
    return has_any;
}

static void search_plugin(CallGlobs *globs, Choice *choice, Process *process, const Load *load)
{
    GlobSearch search = { globs, load, load->module->image, choice };

    choice->is_searched = true;
    image_foreach_known_symbol(search.image, match_symbol, &search);
    if (g_strv_contains(globs->patterns, GLOB_ENTRY)) {
        image_foreach_symbol(search.image, add_if_exported, &search);
        add_address_taken(&search, process);
    }
    if (g_strv_contains(globs->patterns, GLOB_AUDIO))
        choice->is_audio = add_steps(globs, load, audio_steps_of_plugin(process, load));
}

static int by_address(const void *a, const void *b)
{
    const Selected *one = *(Selected *const *)a, *other = *(Selected *const *)b;

    return (one->address > other->address) - (one->address < other->address);
}

GPtrArray *call_globs_choose(CallGlobs *globs, Process *process, const Load *load)
{
    Module *module = load->module;
    Choice *choice = choice_in(globs, module);
    GPtrArray *found = g_ptr_array_new();

    if (module->role == MODULE_PLUGIN && module->selected && !choice->is_searched)
        search_plugin(globs, choice, process, load);
    /* A host may open it with dlopen, but it has no process function to be missed. */
    if (g_strv_contains(globs->patterns, GLOB_AUDIO))
        choice->has_match |= add_steps(globs, load, audio_steps_of_server(load));

    g_autoptr(GList) all = g_hash_table_get_values(choice->chosen);
    for (const GList *item = all; item; item = item->next)
        g_ptr_array_add(found, item->data);
    g_ptr_array_sort(found, by_address);
    return found;
}

static char *explain_unmatched(const char *glob)
{
    if (g_str_equal(glob, GLOB_AUDIO))
        return g_strdup(GLOB_AUDIO " matches nothing: no " AUDIO_FORMATS
                                   " plugin was seen to give the host "
                                   "its process function, and no JACK client to set one. Name that "
                                   "function, or use " GLOB_ENTRY);
    if (g_str_equal(glob, GLOB_ENTRY))
        return g_strdup(GLOB_ENTRY " matches nothing: the host loaded no plugin. Name a library "
                                   "that it links to with --plugin");
    return g_strdup_printf("`%s` matches no function of a plugin. If it was inlined away, mark it "
                           "noinline; if the plugin is stripped, use " GLOB_ENTRY "; if the host "
                           "links to the library, name that with --plugin",
                           glob);
}

static char *explain_passed_plugin(const Module *plugin, const Choice *choice, bool judges)
{
    return g_strdup_printf(
        "nothing in %s matches %s, so it was not %s%s. Name a function of it, or leave it out "
        "by naming the other plugins with --plugin",
        basename(plugin->path), judges ? "--realtime" : "--calls", judges ? "judged" : "timed",
        choice->is_audio ? ": the host was not seen to get a process function from it" : "");
}

static int by_index(const void *a, const void *b)
{
    return (int)((const Module *)a)->index - (int)((const Module *)b)->index;
}

static void note_passed_plugins(const CallGlobs *globs, Emitter *emitter, uint32_t features,
                                bool judges)
{
    g_autoptr(GList) modules = g_list_sort(g_hash_table_get_keys(globs->modules), by_index);

    for (const GList *item = modules; item; item = item->next) {
        const Choice *choice = g_hash_table_lookup(globs->modules, item->data);

        if (!choice->is_searched || choice->has_match || !(judges || choice->is_audio))
            continue;

        g_autofree char *message = explain_passed_plugin(item->data, choice, judges);
        emitter_add_blind_spot(emitter,
                               &(BlindSpot){ BLIND_UNMATCHED_CALLS, 0, message, features });
    }
}

void call_globs_note_unmatched(const CallGlobs *globs, Emitter *emitter, uint32_t features,
                               bool judges)
{
    for (const char *const *glob = globs->patterns; *glob; glob++) {
        if (g_hash_table_contains(globs->matched, *glob) || g_str_equal(*glob, GLOB_REGIONS))
            continue;

        g_autofree char *message = explain_unmatched(*glob);
        emitter_add_blind_spot(emitter,
                               &(BlindSpot){ BLIND_UNMATCHED_CALLS, 0, message, features });
    }
    note_passed_plugins(globs, emitter, features, judges);
}
