#include "profile/names.h"

#include <fnmatch.h>
#include <string.h>

#include "profile/pairs.h"
#include "profile/short_name.h"

/* The file names that stand for two paths within one recording. The profile's text is interned. */
static GHashTable *find_ambiguous_names(const Profile *profile)
{
    GHashTable *ambiguous = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);

    for (guint number = 1; number < profile->modules->len; number++) {
        const ProfileModule *module = profile_module(profile, number);
        const ProfileModule *other = g_hash_table_lookup(latest, module->name);

        if (other && other->run == module->run && other->path != module->path)
            g_hash_table_add(ambiguous, (char *)module->name);
        g_hash_table_insert(latest, (char *)module->name, (ProfileModule *)module);
    }
    return ambiguous;
}

static void merge_modules(Names *names, const Profile *profile)
{
    g_autoptr(GHashTable) ambiguous = find_ambiguous_names(profile);
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);

    g_array_append_vals(names->libraries, &(Library){ "", "" }, 1);
    for (guint number = 1; number < profile->modules->len; number++) {
        const ProfileModule *module = profile_module(profile, number);
        const char *name =
            g_hash_table_contains(ambiguous, module->name) ? module->path : module->name;
        guint library = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name));

        if (!library) {
            library = names->libraries->len;
            g_array_append_vals(names->libraries, &(Library){ name, module->path }, 1);
            g_hash_table_insert(numbers, (char *)name, GUINT_TO_POINTER(library));
        }
        names->library_of_module[number] = library;
    }
}

/* How wrappers of an allocator are named: g_malloc0, ztrymalloc_usable, xstrdup, Tcl_Alloc. A name
 * such as frame_alloc is left out, since that is more often a constructor. */
static const char wrapper_names[] =
    "^ (\\w+::)* _* ([[:alnum:]]+_+){0,2} "
    "( [[:alnum:]]* (?i: malloc | calloc | realloc | zalloc | memalign | strn?dup | memdup) "
    "  | p+alloc | (?<=_) Alloc ) "
    "( \\d | z | _(n|array|aligned|usable|internal|body|impl|printf|vprintf) )* "
    "( $ | [.(] )";

typedef struct {
    Names *names;
    uint32_t frame;
    GHashTable *namesakes; /* name -> function */
    GHashTable *functions; /* namesake and library -> function */
    GRegex *wrapper_names;
} FrameMerger;

static bool is_wrapper_name(const FrameMerger *merger, const char *name)
{
    /* The first tests spare nearly all names the expression. */
    return (strstr(name, "lloc") || strstr(name, "dup") || strstr(name, "align")) &&
           g_regex_match(merger->wrapper_names, name, 0, NULL);
}

static uint32_t find_function(const FrameMerger *merger, const ProfileCall *call)
{
    Names *names = merger->names;
    const uint32_t next = names->functions->len;
    Function function = {
        .symbol = call->symbol,
        .library = names->library_of_module[call->module],
        .namesake = GPOINTER_TO_UINT(g_hash_table_lookup(merger->namesakes, call->function)),
    };

    if (function.namesake) {
        const uint32_t known = pairs_get(merger->functions, function.namesake, function.library);

        if (known)
            return known;
        function.name = names_function(names, function.namesake)->name;
    } else {
        function.name = g_string_chunk_insert(names->text, call->function);
        function.namesake = next;
        g_hash_table_insert(merger->namesakes, (char *)function.name, GUINT_TO_POINTER(next));
    }
    function.is_wrapper = is_wrapper_name(merger, function.name);
    pairs_set(merger->functions, function.namesake, function.library, next);
    g_array_append_val(names->functions, function);
    return next;
}

static bool is_standard(const ProfileCall *call)
{
    static const char *const scopes[] = { "std::", "__gnu_cxx::", "alloc::", "<alloc::" };

    for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++)
        if (g_str_has_prefix(call->function, scopes[i]))
            return true;
    return strstr(call->file, "/include/c++/") || g_str_has_prefix(call->file, "/rustc/");
}

static void add_site(const ProfileCall *call, void *data)
{
    const FrameMerger *merger = data;
    const SourceSite site = { .file = call->file,
                              .line = call->line,
                              .function = find_function(merger, call),
                              .frame = merger->frame,
                              .is_inlined = call->is_inlined,
                              .is_standard = is_standard(call),
                              .is_unnamed = strstr(call->function, "+0x") };

    g_array_append_val(merger->names->sites, site);
}

static void merge_frames(Names *names, const Profile *profile)
{
    g_autoptr(GHashTable) namesakes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = pairs_new();
    g_autoptr(GRegex) wrappers = g_regex_new(wrapper_names, G_REGEX_EXTENDED, 0, NULL);
    FrameMerger merger = {
        .names = names, .namesakes = namesakes, .functions = functions, .wrapper_names = wrappers
    };

    g_array_append_vals(names->functions, &(Function){ "", "" }, 1);
    for (merger.frame = 1; merger.frame < profile->frames->len; merger.frame++) {
        profile_foreach_call_in_frame(profile, merger.frame, add_site, &merger);
        names->first_site[merger.frame + 1] = names->sites->len;
    }
}

Names *names_new(const Profile *profile)
{
    Names *names = g_new(Names, 1);

    *names = (Names){
        .libraries = g_array_new(false, false, sizeof(Library)),
        .functions = g_array_new(false, false, sizeof(Function)),
        .sites = g_array_new(false, false, sizeof(SourceSite)),
        .library_of_module = g_new0(uint32_t, profile->modules->len),
        .first_site = g_new0(uint32_t, (gsize)profile->frames->len + 1),
        .text = g_string_chunk_new(1 << 16),
    };
    merge_modules(names, profile);
    merge_frames(names, profile);
    return names;
}

void names_free(Names *names)
{
    g_array_unref(names->libraries);
    g_array_unref(names->functions);
    g_array_unref(names->sites);
    g_free(names->library_of_module);
    g_free(names->first_site);
    g_string_chunk_free(names->text);
    g_free(names);
}

static guint hash_line(gconstpointer key)
{
    const SourceSite *site = key;

    return site->function * 2654435761U + site->line;
}

/* The profile has one copy of each file name. */
static gboolean is_same_line(gconstpointer a, gconstpointer b)
{
    const SourceSite *first = a, *second = b;

    return first->function == second->function && first->line == second->line &&
           first->file == second->file;
}

uint32_t *names_find_lines(const Names *names)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(hash_line, is_same_line);
    uint32_t *lines = g_new(uint32_t, names->sites->len);

    for (guint number = 0; number < names->sites->len; number++) {
        const SourceSite *site = names_site(names, number);
        const SourceSite *first = g_hash_table_lookup(firsts, site);

        if (!first)
            g_hash_table_add(firsts, (SourceSite *)site);
        lines[number] = first ? (uint32_t)(first - names_site(names, 0)) : number;
    }
    return lines;
}

static bool matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || (strpbrk(pattern, "*?") && fnmatch(pattern, name, 0) == 0);
}

static bool function_matches(const Function *function, const char *pattern)
{
    if (matches(pattern, function->name) || strcmp(pattern, function->symbol) == 0)
        return true;

    g_autofree char *brief = function_short_name(function->name);
    if (matches(pattern, brief))
        return true;

    g_autoptr(GString) plain = g_string_new(brief);
    g_string_replace(plain, "<>", "", 0);
    const char *scope = g_strrstr(plain->str, "::");
    return matches(pattern, plain->str) || (scope && matches(pattern, scope + 2));
}

bool *names_match_functions(const Names *names, const char *pattern)
{
    g_autofree bool *marks = g_new0(bool, names->functions->len);
    bool any = false;

    for (guint number = 1; number < names->functions->len; number++) {
        marks[number] = function_matches(names_function(names, number), pattern);
        any |= marks[number];
    }
    return any ? g_steal_pointer(&marks) : NULL;
}
