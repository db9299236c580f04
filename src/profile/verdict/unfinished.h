/* Whether a signal kept the plugins from being judged to their end. */
#ifndef PLUGPROF_PROFILE_VERDICT_UNFINISHED_H
#define PLUGPROF_PROFILE_VERDICT_UNFINISHED_H

#include "profile/profile.h"

/* True if a signal ended the host. Under a script or a test runner, that is each process that loads
 * a plugin while its parent has none. The workers that such a host kills do not count. */
bool run_was_cut_short(const Profile *profile);

#endif
