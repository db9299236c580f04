/* Names for code that was stripped when it was recorded. */
#ifndef PLUGPROF_PROFILE_DEBUG_NAMES_H
#define PLUGPROF_PROFILE_DEBUG_NAMES_H

#include "profile/profile.h"

/* Names the frames that lack lines, from every ELF file under `folders` that has a module's build
 * id. Returns a message for each file that is named like a module and was refused, or one that says
 * that nothing matched. NULL if a folder cannot be read. */
GPtrArray *profile_add_debug_names(Profile *profile, char *const *folders, GError **error);

#endif
