/* The operands of `diff`: each is a recording, or a folder of repeated runs of one build. */
#ifndef PLUGPROF_CLI_VIEW_BUILDS_H
#define PLUGPROF_CLI_VIEW_BUILDS_H

#include "cli/view/input.h"

/* All the runs of both builds, with Profile.first_after set. */
Profile *builds_load(const InputOptions *options, const char *before, const char *after,
                     GError **error);

#endif
