/* What stays the same of a finding when lines move, or when the plugin is built again or elsewhere.
 * It is taken from a verdict's JSON, so that an earlier run and this one are read alike. */
#ifndef PLUGPROF_REPORT_VERDICT_IDENTITY_H
#define PLUGPROF_REPORT_VERDICT_IDENTITY_H

#include "report/json.h"

/* All text is interned by GLib, so its address stands for it. */
typedef struct {
    const char *plugin, *kind;
    const char *detail;   /* "" for most; NULL if the verdict's version did not write it */
    GPtrArray *functions; /* the plugin's, leaf first, each once; never empty */
    const char *lines;    /* tells findings with the same functions apart, within one run alone */
} Identity;

/* A member that is missing, or has the wrong type, counts as empty. */
Identity identity_of(const char *plugin_path, const json_t *finding);
void identity_clear(Identity *identity);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Identity, identity_clear)

/* "libfoo.so" for "/build/libfoo.so.1.2". */
const char *identity_of_library(const char *path);
/* `text` without its numbers and folders. */
const char *identity_of_text(const char *text);

/* "" unless the member is a string. */
static inline const char *json_text_at(const json_t *object, const char *member)
{
    return json_string_value(json_object_get(object, member)) ?: "";
}

#endif
