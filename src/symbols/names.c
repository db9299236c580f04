#include "symbols/names.h"

#include <libiberty/demangle.h>

#include "symbols/msvc_names.h"

bool name_is_mangled(const char *symbol)
{
    return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R") ||
           is_msvc_symbol(symbol);
}

char *demangle(const char *symbol)
{
    /* A template's return type would come first and hide the name in any narrow column. */
    const int options = DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
    char *name = is_msvc_symbol(symbol)    ? msvc_demangle(symbol)
                 : name_is_mangled(symbol) ? cplus_demangle(symbol, options)
                                           : NULL;

    return name ? name : g_strdup(symbol);
}

/* Only known suffixes count: Go's names and Rust's older mangling hold dots of their own. */
static size_t length_before_clone_suffix(const char *symbol)
{
    static const char *const suffixes[] = { "cold",       "constprop", "isra",
                                            "part",       "lto_priv",  "llvm",
                                            "localalias", "__uniq",    "specialized" };

    for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
        for (size_t i = 0; dot != symbol && i < G_N_ELEMENTS(suffixes); i++) {
            if (!g_str_has_prefix(dot + 1, suffixes[i]))
                continue;

            const char *rest = dot + 1 + strlen(suffixes[i]);

            if (*rest == '.' ? g_ascii_isdigit(rest[1])
                             : *rest == '\0' &&
                                   (g_str_equal(dot, ".cold") || g_str_equal(dot, ".localalias")))
                return (size_t)(dot - symbol);
        }
    }
    return strlen(symbol);
}

char *name_of_function(const char *symbol)
{
    g_autofree char *original = g_strndup(symbol, length_before_clone_suffix(symbol));

    return demangle(original);
}

void source_level_emit(SourceLevel level, const char *symbol, SourceLevelFunc *func, void *data)
{
    g_autofree char *function = name_of_function(symbol);

    level.function = function;
    level.symbol = g_str_equal(function, symbol) ? NULL : symbol;
    func(&level, data);
}

bool symbol_is_named(const char *symbol, const char *name)
{
    const char *last = strrchr(name, ':');

    if (!(g_str_has_prefix(symbol, "_Z") || is_msvc_symbol(symbol)) ||
        !strstr(symbol, last ? last + 1 : name))
        return g_str_equal(name, symbol);

    g_autofree char *plain = demangle(symbol);
    return g_str_equal(name, symbol) ||
           (g_str_has_prefix(plain, name) && plain[strlen(name)] == '(' && !strchr(symbol, '.'));
}
