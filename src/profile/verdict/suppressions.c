#include "profile/verdict/suppressions.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "profile/verdict/kinds.h"

typedef struct {
    const char *file;
    char *rest; /* NULL at the end */
    unsigned line;
    char *plugin; /* from the last SUPPRESSION_PLUGIN_LINE */
    GError **error;
} Parser;

static void clear_pattern(void *pattern)
{
    g_free(((FramePattern *)pattern)->glob);
}

static void suppression_free(Suppression *suppression)
{
    g_free(suppression->name);
    g_free(suppression->file);
    g_free(suppression->plugin);
    g_array_unref(suppression->patterns);
    g_free(suppression);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Suppression, suppression_free)

static Suppression *suppression_new(const Parser *parser)
{
    Suppression *suppression = g_new(Suppression, 1);

    *suppression = (Suppression){ .file = g_strdup(parser->file),
                                  .line = parser->line,
                                  .patterns = g_array_new(false, false, sizeof(FramePattern)) };
    g_array_set_clear_func(suppression->patterns, clear_pattern);
    return suppression;
}

Suppressions *suppressions_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)suppression_free);
}

G_GNUC_PRINTF(3, 4)
static bool fail(const Parser *parser, unsigned line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(parser->error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s:%u: %s", parser->file, line,
                message);
    return false;
}

/* The next that is neither blank nor a comment, stripped; NULL at the end. */
static char *next_line(Parser *parser)
{
    while (parser->rest) {
        char *line = parser->rest, *end = strpbrk(line, "\r\n");

        parser->rest = end ? end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1) : NULL;
        parser->line++;
        if (end)
            *end = 0;
        if (*g_strstrip(line) && *line != '#')
            return line;
        if (g_str_has_prefix(line, SUPPRESSION_PLUGIN_LINE))
            parser->plugin = g_strchug(line + strlen(SUPPRESSION_PLUGIN_LINE));
    }
    return NULL;
}

/* Cuts "word: rest" in two. NULL if there is no colon. */
static char *split_at_colon(char *line)
{
    char *colon = strchr(line, ':');

    if (!colon)
        return NULL;
    *colon = 0;
    g_strchomp(line);
    return g_strchug(colon + 1);
}

static FindingKindSet kinds_named(const char *name)
{
    FindingKindSet kinds = strcmp(name, "leak") == 0 ? finding_kinds_of_family(FAMILY_HEAP) : 0;

    for (uint32_t kind = 0; kind < FINDING_KIND_LIMIT; kind++)
        if (finding_kind_info(kind) && strcmp(name, finding_kind_name(kind)) == 0)
            kinds |= kind_bit(kind);
    return kinds;
}

static bool refuse_kind(const Parser *parser, const char *name)
{
    g_autoptr(GString) names = g_string_new("leak");
    FindingKindSet listed = kinds_named("heap"); /* which "leak" includes */

    for (uint32_t kind = 0; kind < FINDING_KIND_LIMIT; kind++) {
        if (finding_kind_info(kind) && !(listed & kind_bit(kind))) {
            g_string_append_printf(names, ", %s", finding_kind_name(kind));
            listed |= kinds_named(finding_kind_name(kind));
        }
    }
    return fail(parser, parser->line, "'%.60s' is no kind of finding. Write one of: %s", name,
                names->str);
}

static void append_escaped(GString *glob, const char *text, size_t length, const char *literals)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr(literals, text[i]))
            g_string_append_c(glob, '\\');
        g_string_append_c(glob, text[i]);
    }
}

static char *glob_of_substring(const char *pattern)
{
    const bool at_start = *pattern == '^', at_end = g_str_has_suffix(pattern, "$");
    GString *glob = g_string_new(at_start ? "" : "*");

    append_escaped(glob, pattern + at_start, strlen(pattern) - at_start - at_end, "\\[?");
    return g_string_free(at_end ? glob : g_string_append_c(glob, '*'), false);
}

static bool parse_one_line(Parser *parser, char *line, Suppression *suppression)
{
    suppression->name = g_strdup(line);

    const char *pattern = split_at_colon(line);
    if (!pattern)
        return fail(parser, parser->line,
                    "'%.60s' is no suppression. Write leak:PATTERN, or a Valgrind entry with each "
                    "brace on a line of its own",
                    line);
    suppression->kinds = kinds_named(line);
    if (!suppression->kinds)
        return refuse_kind(parser, line);
    if (!*pattern)
        return fail(parser, parser->line,
                    "a pattern must follow '%s:'. Name a function, a file or a library", line);
    g_array_append_vals(suppression->patterns,
                        &(FramePattern){ PATTERN_ANYWHERE, glob_of_substring(pattern) }, 1);
    return true;
}

/* Addr and Value are followed by a number of bytes. None for an error that has no like here. */
static FindingKindSet kinds_of_memcheck(const char *error)
{
    if (g_ascii_strcasecmp(error, "Leak") == 0)
        return finding_kinds_of_family(FAMILY_HEAP);
    if (g_ascii_strcasecmp(error, "Free") == 0)
        return kinds_named("double_free") | kinds_named("invalid_free") |
               kinds_named("mismatched_free");
    if (g_ascii_strncasecmp(error, "Addr", 4) == 0)
        return kinds_named("overflow") | kinds_named("use_after_free");
    return g_ascii_strncasecmp(error, "Value", 5) == 0 ? kinds_named("uninitialised") : 0;
}

static bool parse_error_kind(Parser *parser, char *line, Suppression *suppression)
{
    const char *kind = split_at_colon(line);
    g_auto(GStrv) tools = g_strsplit(line, ",", -1);

    if (!kind || !*kind ||
        g_strv_contains((const char *const[]){ "fun", "obj", "src", NULL }, line))
        return fail(parser, parser->line,
                    "an entry begins with its name, and then a line such as Memcheck:Leak");
    for (char **tool = tools; *tool; tool++) {
        if (g_ascii_strcasecmp(g_strstrip(*tool), "Memcheck") == 0) {
            suppression->kinds = kinds_of_memcheck(kind);
            suppression->is_memchecks = true;
        }
        if (g_ascii_strcasecmp(*tool, "plugprof") == 0 && !(suppression->kinds = kinds_named(kind)))
            return refuse_kind(parser, kind);
    }
    return true;
}

/* The kinds whose row lists `name` first. */
static FindingKindSet kinds_of_leak(const char *name)
{
    FindingKindSet kinds = 0;

    for (uint32_t kind = 0; kind < FINDING_KIND_LIMIT; kind++)
        if (finding_kind_info(kind) &&
            g_str_has_prefix(finding_kind_info(kind)->leak_kinds ?: "", name))
            kinds |= kind_bit(kind);
    return kinds;
}

/* What is lost indirectly goes with the block that it hangs on. */
static bool parse_leak_kinds(Parser *parser, const char *list, Suppression *suppression)
{
    const struct {
        const char *name;
        FindingKindSet kinds;
    } known[] = { { "definite", kinds_of_leak("definite") },
                  { "possible", kinds_of_leak("possible") },
                  { "reachable", kinds_of_leak("reachable") },
                  { "indirect", kind_bit(FINDING_LOST_INDIRECTLY) },
                  { "all", finding_kinds_of_family(FAMILY_HEAP) },
                  { "none", 0 } };
    g_auto(GStrv) names = g_strsplit(*list ? list : " ", ",", -1);

    suppression->kinds = 0;
    for (char **name = names; *name; name++) {
        size_t i = 0;

        while (i < G_N_ELEMENTS(known) && strcmp(g_strstrip(*name), known[i].name) != 0)
            i++;
        if (i == G_N_ELEMENTS(known))
            return fail(parser, parser->line,
                        "'%.60s' is no kind of leak. Write definite, indirect, possible, "
                        "reachable, all or none",
                        *name);
        suppression->kinds |= known[i].kinds;
    }
    return true;
}

static uint32_t take_line_number(char *source)
{
    char *colon = strrchr(source, ':');
    guint64 line = 0;

    if (colon && g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT32_MAX, &line, NULL))
        *colon = 0;
    return (uint32_t)line;
}

/* Valgrind's patterns know * and ? alone. */
static char *glob_of_pattern(const char *pattern)
{
    GString *glob = g_string_new(NULL);

    append_escaped(glob, pattern, strlen(pattern), "\\[");
    return g_string_free(glob, false);
}

static bool parse_frame(Parser *parser, char *line, Suppression *suppression)
{
    g_autofree char *whole = g_strdup(line);
    char *value = split_at_colon(line);
    FramePattern pattern = { PATTERN_ANY_FRAMES };

    if (value && strcmp(line, "match-leak-kinds") == 0 && !suppression->patterns->len)
        return parse_leak_kinds(parser, value, suppression);
    /* Valgrind's name for whatever calls main. */
    if (value && strcmp(value, "(below main)") == 0)
        value = NULL;
    else if (value && *value && strcmp(line, "fun") == 0)
        pattern.kind = PATTERN_FUNCTION;
    else if (value && *value && strcmp(line, "obj") == 0)
        pattern.kind = PATTERN_OBJECT;
    else if (value && *value && strcmp(line, "src") == 0)
        pattern = (FramePattern){ PATTERN_SOURCE, .line = take_line_number(value) };
    else if (strcmp(whole, "...") != 0)
        return fail(parser, parser->line,
                    "'%.60s' is no frame. Write fun:NAME, obj:PATH, src:FILE[:LINE] or ..., and "
                    "end the entry with }",
                    whole);
    if (value)
        pattern.glob = glob_of_pattern(value);
    g_array_append_val(suppression->patterns, pattern);
    return true;
}

/* The lines of another kind of error have forms of their own, and are passed over. */
static bool parse_entry(Parser *parser, Suppression *suppression)
{
    bool is_ours = false;
    unsigned count = 0;

    parser->plugin = NULL;
    for (char *line; (line = next_line(parser)) && strcmp(line, "{") != 0; count++) {
        if (parser->plugin && !suppression->plugin)
            suppression->plugin = glob_of_pattern(parser->plugin);
        if (strcmp(line, "}") == 0)
            return (count >= 2 && (!is_ours || suppression->patterns->len)) ||
                   fail(parser, parser->line,
                        "an entry needs a name, a line such as Memcheck:Leak, and a frame");
        if (count == 0)
            suppression->name = g_strdup(line);
        else if (count == 1 && !parse_error_kind(parser, line, suppression))
            return false;
        else if (count == 1)
            is_ours = suppression->kinds;
        else if (is_ours && !parse_frame(parser, line, suppression))
            return false;
    }
    return fail(parser, suppression->line, "this entry is never closed. End it with a line of }");
}

bool suppressions_parse(Suppressions *suppressions, const char *text, size_t size, const char *file,
                        GError **error)
{
    g_autofree char *copy = g_strndup(size ? text : "", size);
    Parser parser = { file, g_str_has_prefix(copy, "\xef\xbb\xbf") ? copy + 3 : copy,
                      .error = error };

    if (strlen(copy) != size)
        return fail(&parser, 1, "this is not text in UTF-8. Save it in that encoding");
    for (char *line; (line = next_line(&parser));) {
        g_autoptr(Suppression) suppression = suppression_new(&parser);

        if (!(strcmp(line, "{") == 0 ? parse_entry(&parser, suppression)
                                     : parse_one_line(&parser, line, suppression)))
            return false;
        if (suppression->kinds)
            g_ptr_array_add(suppressions, g_steal_pointer(&suppression));
    }
    return true;
}

bool suppressions_read(Suppressions *suppressions, const char *path, GError **error)
{
    g_autofree char *text = g_malloc(SUPPRESSIONS_MAX_SIZE + 1);
    FILE *file = fopen(path, "re");
    const size_t size = file ? fread(text, 1, SUPPRESSIONS_MAX_SIZE + 1, file) : 0;
    const int failure = !file || ferror(file) ? errno : 0;

    if (file)
        (void)fclose(file);
    if (failure)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "cannot read the suppressions in %s: %s. Check the path", path,
                    g_strerror(failure));
    else if (size > SUPPRESSIONS_MAX_SIZE)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "%s is over 16 MiB, the most for suppressions. Check the path, or split it",
                    path);
    else
        return suppressions_parse(suppressions, text, size, path, error);
    return false;
}
