#include "report/source_file.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_SOURCE_BYTES = 64 << 20, TAB_WIDTH = 4 };

static bool is_source_file(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) &&
           status->st_size <= MAX_SOURCE_BYTES;
}

static char *find_source(const char *const *folders, const char *file, struct stat *status)
{
    for (; folders && *folders; folders++) {
        for (const char *tail = file; tail; tail = strchr(tail + 1, '/')) {
            g_autofree char *path = g_build_filename(*folders, tail, NULL);

            if (is_source_file(path, status))
                return g_steal_pointer(&path);
        }
    }
    return is_source_file(file, status) ? g_strdup(file) : NULL;
}

SourceFile *source_file_read(const ProfileRun *run, const char *const *folders, const char *file)
{
    struct stat status;
    g_autofree char *path = *file ? find_source(folders, file, &status) : NULL;
    g_autofree char *contents = NULL;

    if (!path || !g_file_get_contents(path, &contents, NULL, NULL))
        return NULL;

    const uint64_t recorded = run->record.started / 1000000000;
    char **lines =
        g_strsplit(contents + (g_str_has_prefix(contents, "\xef\xbb\xbf") ? 3 : 0), "\n", -1);
    SourceFile *source = g_new(SourceFile, 1);

    *source = (SourceFile){ g_steal_pointer(&path), lines, g_strv_length(lines),
                            recorded && (uint64_t)status.st_mtime > recorded };
    return source;
}

void source_file_free(SourceFile *source)
{
    g_free(source->path);
    g_strfreev(source->lines);
    g_free(source);
}

char *source_file_line(const SourceFile *source, uint64_t line)
{
    GString *text = g_string_new(NULL);

    for (const char *at = line && line <= source->length ? source->lines[line - 1] : ""; *at;
         at++) {
        if (*at == '\t')
            g_string_append_printf(text, "%*s", TAB_WIDTH - (int)(text->len % TAB_WIDTH), "");
        else
            g_string_append_c(text, *at);
    }
    return g_strchomp(g_string_free(text, false));
}
