#include "cli/allocator_flags.h"

#include <string.h>

#include "cli/cli.h"
#include "recorder/modules/allocators.h"

enum { MAX_ARGUMENT = 16 };

void allocator_flags_init(AllocatorFlags *flags, GOptionContext *context, bool is_check)
{
    const GOptionEntry entries[] = {
        { "allocators", 0, 0, G_OPTION_ARG_STRING, &flags->allocators,
          is_check ? "Follow pools and linked-in allocators: auto, none or their names (auto)"
                   : "Follow pools and linked-in allocators: auto, none or their names (none)",
          "LIST" },
        { "alloc-function", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags->alloc_functions,
          "It returns a block whose size is argument N (1); repeatable", "NAME[:N]" },
        { "free-function", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags->free_functions,
          "It frees the block in argument N (1); repeatable", "NAME[:N]" },
        { NULL },
    };
    const GOptionEntry check_entries[] = {
        { "ref-function", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags->ref_functions,
          "It takes a reference to the object in argument N (1); repeatable", "NAME[:N]" },
        { "unref-function", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags->unref_functions,
          "It drops a reference to the object in argument N (1); repeatable", "NAME[:N]" },
        { NULL },
    };

    *flags = (AllocatorFlags){ is_check ? "auto" : "none",
                               .functions = g_array_new(false, false, sizeof(CustomFunction)),
                               .references = g_array_new(false, false, sizeof(NamedReference)) };
    cli_add_options(context, entries);
    if (is_check)
        cli_add_options(context, check_entries);
}

/* Splits NAME[:N]. Returns the name, or NULL. */
static char *parse_function(const char *option, const char *text, uint8_t *argument, GError **error)
{
    const char *colon = strrchr(text, ':');
    /* Two colons belong to a C++ name. */
    const bool has_number = colon && (colon == text || colon[-1] != ':');
    g_autofree char *name =
        g_strstrip(g_strndup(text, has_number ? (size_t)(colon - text) : strlen(text)));
    guint64 number = 1;

    if (!*name || (has_number &&
                   !g_ascii_string_to_unsigned(colon + 1, 10, 1, MAX_ARGUMENT, &number, NULL))) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "%s '%s' is not NAME or NAME:N, where N counts the arguments from 1 to %d",
                    option, text, MAX_ARGUMENT);
        return NULL;
    }
    *argument = (uint8_t)number;
    return g_steal_pointer(&name);
}

static bool refuse_repeat(const char *option, const char *name, GError **error)
{
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                "%s %s names that function a second time. Name it once", option, name);
    return false;
}

static bool add_function(GArray *functions, const char *text, PoolAction action, GError **error)
{
    const char *option = action == POOL_FREED ? "--free-function" : "--alloc-function";
    AllocatorSignature signature = { action, .kind = POOL_KIND_CUSTOM };
    g_autofree char *name = parse_function(
        option, text, action == POOL_FREED ? &signature.address : &signature.size, error);

    if (!name)
        return false;
    for (guint i = 0; i < functions->len; i++)
        if (g_str_equal(g_array_index(functions, CustomFunction, i).name, name))
            return refuse_repeat(option, name, error);

    const CustomFunction function = { g_steal_pointer(&name), signature };
    g_array_append_val(functions, function);
    return true;
}

static bool add_reference(GArray *references, const char *text, bool drops, GError **error)
{
    const char *option = drops ? "--unref-function" : "--ref-function";
    uint8_t argument;
    g_autofree char *name = parse_function(option, text, &argument, error);

    if (!name)
        return false;
    for (guint i = 0; i < references->len; i++)
        if (g_str_equal(g_array_index(references, NamedReference, i).name, name))
            return refuse_repeat(option, name, error);

    const NamedReference function = { g_steal_pointer(&name), argument, drops };
    g_array_append_val(references, function);
    return true;
}

static bool resolve_references(const AllocatorFlags *flags, RecorderOptions *options,
                               GError **error)
{
    if (!flags->ref_functions)
        return true;
    for (char **text = flags->ref_functions; *text; text++)
        if (!add_reference(flags->references, *text, false, error))
            return false;
    for (char **text = flags->unref_functions; *text; text++)
        if (!add_reference(flags->references, *text, true, error))
            return false;
    options->named_references = flags->references;
    return true;
}

bool allocator_flags_resolve(const AllocatorFlags *flags, RecorderOptions *options, GError **error)
{
    const char *fault = NULL;

    if (!allocators_parse(flags->allocators ?: flags->fallback ?: "none", &options->allocators,
                          error))
        return false;
    if (flags->free_functions && !flags->alloc_functions)
        fault = "--free-function goes with --alloc-function. Name the function that allocates too";
    if (!options->heap && (options->allocators || flags->alloc_functions))
        fault = "--allocators and --alloc-function need heap data; drop --no-heap";
    if (!flags->ref_functions != !flags->unref_functions)
        fault = "--ref-function and --unref-function go together. Name the functions that take a "
                "reference, and those that drop one";
    if (fault) {
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, fault);
        return false;
    }
    if (!resolve_references(flags, options, error))
        return false;
    if (!flags->alloc_functions)
        return true;

    for (char **text = flags->alloc_functions; *text; text++)
        if (!add_function(flags->functions, *text, POOL_ALLOCATED, error))
            return false;
    for (char **text = flags->free_functions; text && *text; text++)
        if (!add_function(flags->functions, *text, POOL_FREED, error))
            return false;
    options->custom_functions = flags->functions;
    return true;
}
