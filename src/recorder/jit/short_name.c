#include "recorder/jit/short_name.h"

#include "symbols/image.h"

typedef struct {
    const char *pattern, *replacement;
    bool has_type_arguments;
} Shape;

static const Shape shapes[] = {
    /* V8: "JS:*name /path/file.js:12:3". The sign is the tier; "o" is for a running loop. */
    { "^(?:JS|LazyCompile|Function|InterpretedFunction|Script|Eval):(?:o?[+*]|[~^])?'? "
      "(?:.*/)?(.*:\\d+):\\d+$",
      "(anonymous) \\1" },
    { "^(?:JS|LazyCompile|Function|InterpretedFunction):(?:o?[+*]|[~^])?'?((?:[gs]et )?\\S+) .*$",
      "\\1" },
    /* CPython: "py::Type.method:/path/module.py" */
    { "^py::([^:]+):(?:.*/)?([^/]+)/__init__\\.py$", "\\2.\\1" },
    { "^py::([^:]+):(?:.*/)?([^/]+)\\.py$", "\\2.\\1" },
    { "^py::([^:]+):<frozen (.*)>$", "\\2.\\1" },
    { "^py::([^:]+):.*$", "\\1" },
    /* .NET: "instance void [Assembly] Namespace.Type`1[Argument]::Method(int32)[Tier]" */
    { "^(?:.*? )?\\[[^] ]+\\] (\\S.*?)::([^(]+)\\(.*$", "\\1.\\2", true },
    /* Mono: "(wrapper managed-to-native) Namespace.Type:Method (int)" */
    { "^\\(wrapper [\\w-]+\\) ([^:]+):([^:]+?) \\(.*$", "\\1.\\2 (wrapper)", true },
    { "^([^:]+):([^:]+?) \\(.*\\)$", "\\1.\\2", true },
    /* JVM: "void package.Type.method(int)" */
    { "^\\S+ ([^ (:]+\\.[^ (:]+)\\(.*\\)$", "\\1" },
};

static GRegex *regex_of(size_t shape)
{
    static GRegex *compiled[G_N_ELEMENTS(shapes)];

    if (g_once_init_enter(&compiled[shape]))
        g_once_init_leave(&compiled[shape], g_regex_new(shapes[shape].pattern, 0, 0, NULL));
    return compiled[shape];
}

/* List`1[System.Int32]+Enumerator and List`1<int>/Enumerator become List.Enumerator. An angle
 * bracket that opens a word is part of a name that the compiler made, as in <Main>b__0. */
static void drop_type_arguments(char *name)
{
    char *out = name;
    unsigned depth = 0;

    for (const char *in = name; *in; in++) {
        const bool follows_word = out > name && g_ascii_isalnum(out[-1]);

        if (*in == '[' || (*in == '<' && (depth > 0 || follows_word)))
            depth++;
        else if (depth > 0)
            depth -= *in == ']' || *in == '>';
        else if (*in == '`')
            in += strspn(in + 1, "0123456789");
        else
            *out++ = (char)(*in == '+' || *in == '/' ? '.' : *in);
    }
    *out = '\0';
}

char *short_name(const char *name)
{
    /* Bounds the time that the patterns can take. What is cut is the end of a signature. */
    enum { MAX_MATCHED_BYTES = 2048 };
    g_autofree char *demangled = demangle(name);
    g_autofree char *text =
        g_utf8_make_valid(demangled, (gssize)strnlen(demangled, MAX_MATCHED_BYTES));

    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        g_autoptr(GMatchInfo) match = NULL;

        if (g_regex_match(regex_of(i), text, 0, &match)) {
            char *shortened = g_match_info_expand_references(match, shapes[i].replacement, NULL);

            if (shapes[i].has_type_arguments)
                drop_type_arguments(shortened);
            return shortened;
        }
    }
    return g_steal_pointer(&text);
}
