#include "recorder/hosts/libc.h"

#include <glib.h>

#define HARM(text) { .harm = (text) },
#define FUNCTIONS(...) { __VA_ARGS__ },
#define HOOKED(hook, function, parameters, arguments, ...) { #function, __VA_ARGS__ },
#define ALLOCATES .allocates = true
#define OPENS .opens = true
#define CREATES .creates = true
#define CLOSES .closes = true
#define CHANGES .changes_state = true
#define ON_STACK .has_stack_arguments = true
static const LibcFunction rows[] = {
#include "wire/libc_functions.def"
}, unlisted;

static GPtrArray *by_number;
static GHashTable *by_name;

static void index_rows(void)
{
    const char *harm = NULL;

    by_number = g_ptr_array_new();
    by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (const LibcFunction *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        g_auto(GStrv) names = g_strsplit(row->name ?: "", " ", -1);

        harm = row->name ? harm : row->harm;
        for (char **name = names; *name; name++) {
            LibcFunction *function = g_memdup2(row, sizeof *row);

            g_ptr_array_add(by_number, function);
            function->name = g_intern_string(*name);
            function->harm = harm;
            function->number = by_number->len;
            g_hash_table_insert(by_name, (char *)function->name, function);
        }
    }
}

const LibcFunction *libc_function_named(const char *name)
{
    if (!by_name)
        index_rows();
    return g_hash_table_lookup(by_name, name) ?: &unlisted;
}

const LibcFunction *libc_function_numbered(uint64_t number)
{
    if (!by_number)
        index_rows();
    return number - 1 < by_number->len ? by_number->pdata[number - 1] : &unlisted;
}
