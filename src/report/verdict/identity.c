#include "report/verdict/identity.h"

#include "report/verdict/place.h"

/* `text` without what matches `pattern`, which is compiled into `regex` at the first call. */
static const char *without(GRegex **regex, const char *pattern, const char *text)
{
    if (!*regex)
        *regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

    g_autofree char *rest = g_regex_replace_literal(*regex, text, -1, 0, "", 0, NULL);
    return g_intern_string(rest ?: text);
}

const char *identity_of_library(const char *path)
{
    static GRegex *regex;

    return without(&regex, "^.*/|(-[0-9][0-9.]*)(?=\\.so)|(?<=\\.so)(\\.[0-9]+)+$", path);
}

const char *identity_of_text(const char *text)
{
    static GRegex *regex;

    return without(&regex,
                   "/([^/,;]+/)*|\\b(0x[0-9a-f]+|[0-9]+([,.][0-9]+)*)\\b"
                   "|(?<=`)[^`]* at (?=[^` ]*\\+0x)", /* the role of a stripped function */
                   text);
}

/* Leaves out what a build decides. An inlined C++ function, for one, may have no parameters in its
 * name, and other template arguments. */
static const char *identity_of_function(const char *name)
{
    static const char pattern[] =
        "(?<=\\w)(<(?:[^<>]++|(?1))*>)" /* template arguments */
        "|(\\((?:[^()]++|(?2))*\\))"    /* parameters */
        "|\\{[^{}]*\\}|\\$_[0-9]+"      /* a lambda */
        "| (const|volatile|&&?)(?= |$)" /* a method's qualifiers */
        "| ?\\[(clone |abi:)[^]]*\\]"   /* tags */
        "|^.*\\+0x[0-9a-f]+$"           /* the place of a function that has no name */
        "|::h[0-9a-f]{16}$"             /* Rust's hash */
        "|\\.(constprop|isra|part|cold|lto_priv|llvm|localalias)\\b.*"; /* a compiler's copy */
    static GRegex *regex;

    return without(&regex, pattern, name);
}

static void add_once(GPtrArray *texts, const char *interned)
{
    if (!g_ptr_array_find(texts, interned, NULL))
        g_ptr_array_add(texts, (char *)interned);
}

/* Each counts once, so that the depth of a recursion makes no difference. A standard library's
 * functions change with its release, and count only where the plugin has no others. */
static void add_frames(Identity *identity, GPtrArray *lines, const json_t *frames)
{
    g_autoptr(GPtrArray) third_party = g_ptr_array_new();

    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *frame = json_array_get(frames, i);
        const char *function = json_text_at(frame, "function");
        const json_int_t number = json_integer_value(json_object_get(frame, "line"));

        if (identity_of_library(json_text_at(frame, "module")) != identity->plugin)
            continue;

        g_autofree char *line = g_strdup_printf("%s:%" JSON_INTEGER_FORMAT ":%s", function, number,
                                                number ? "" : json_text_at(frame, "address"));
        add_once(source_is_third_party(json_text_at(frame, "file")) ? third_party
                                                                    : identity->functions,
                 identity_of_function(function));
        add_once(lines, g_intern_string(line));
    }
    if (!identity->functions->len)
        g_ptr_array_extend(identity->functions, third_party, NULL, NULL);
}

Identity identity_of(const char *plugin_path, const json_t *finding)
{
    const json_t *stack = json_object_get(finding, "stack");
    const json_t *others = json_object_get(finding, "stacks");
    const char *detail = json_string_value(json_object_get(finding, "detail"));
    Identity identity = { identity_of_library(plugin_path),
                          g_intern_string(json_text_at(finding, "kind")),
                          detail ? identity_of_text(detail) : NULL, g_ptr_array_new() };
    g_autoptr(GPtrArray) lines = g_ptr_array_new();

    add_frames(&identity, lines, stack);
    /* The first stack may be the host's, as that of a dangling pointer's holder is. */
    if (!lines->len)
        add_frames(&identity, lines, json_object_get(finding, "other_stack"));
    for (size_t i = 0; i < json_array_size(others) && !lines->len; i++)
        add_frames(&identity, lines, json_object_get(json_array_get(others, i), "frames"));
    if (!lines->len) {
        add_once(identity.functions,
                 identity_of_library(json_text_at(json_array_get(stack, 0), "module")));
        add_once(lines, json_text_at(finding, "message"));
        for (size_t i = 0; i < json_array_size(stack); i++)
            add_once(lines, json_text_at(json_array_get(stack, i), "address"));
    }
    g_ptr_array_add(lines, (char *)detail);
    g_ptr_array_add(lines, NULL);

    g_autofree char *joined = g_strjoinv("\n", (char **)lines->pdata);
    identity.lines = g_intern_string(joined);
    return identity;
}

void identity_clear(Identity *identity)
{
    g_ptr_array_unref(identity->functions);
}
