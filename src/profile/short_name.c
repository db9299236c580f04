#include "profile/short_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)"

static size_t word_length(const char *text)
{
    return strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
}

static bool is_operator(const char *token)
{
    return g_str_has_prefix(token, "operator") && word_length(token) == strlen("operator");
}

/* A token is a word, a piece whose brackets nest nothing, or else one character. */
static size_t token_length(const char *token)
{
    const size_t word = word_length(token);

    if (is_operator(token))
        return word + (g_str_has_prefix(token + word, "()") ? 2 : strspn(token + word, "<>=-"));
    if (g_str_has_prefix(token, ANONYMOUS))
        return strlen(ANONYMOUS);
    return g_str_has_prefix(token, "->") ? 2 : MAX(word, 1);
}

/* Past the bracket that closes the one at `token`, or NULL. */
static const char *skip_brackets(const char *token)
{
    const char open = *token;
    const char close = open == '<' ? '>' : ')';
    size_t depth = 0;

    for (size_t length; *token; token += length) {
        length = token_length(token);
        if (length == 1 && *token == open)
            depth++;
        else if (*token == close && --depth == 0)
            return token + 1;
    }
    return NULL;
}

/* A template's demangled name begins with its return type. */
static void drop_return_type(GString *name)
{
    const char *start = name->str;

    for (const char *token = start; *token && !is_operator(token); token += token_length(token))
        if (*token == ' ')
            start = token + 1;
    g_string_erase(name, 0, start - name->str);
}

char *function_short_name(const char *name)
{
    if (*name == '[') /* a marker */
        return g_strdup(name);

    GString *brief = g_string_new(NULL);
    for (const char *token = name, *next; *token; token = next) {
        const size_t length = token_length(token);
        /* A bracket that begins a name is no argument list: Rust's <T as Trait>::method. */
        const bool opens = length == 1 && token > name && strchr("<(", *token);

        next = opens ? skip_brackets(token) : token + length;
        if (!next)
            return g_string_free(g_string_append(brief, token), false);

        if (!opens) {
            g_string_append_len(brief, token, (gssize)length);
        } else if (*token == '<') {
            g_string_append(brief, "<>");
        } else {
            next += g_str_has_prefix(next, " const") ? strlen(" const") : 0;
            if (!*next && g_str_has_suffix(brief->str, "<>") && *name != '<')
                drop_return_type(brief);
        }
    }
    return g_string_free(brief, false);
}
