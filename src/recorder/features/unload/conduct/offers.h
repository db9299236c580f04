/* Which functions an extension offers to scripts, as far as its file tells. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_OFFERS_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_CONDUCT_OFFERS_H

#include "recorder/model/stacks.h"

/* Whether the plugin on `stack` gives its interpreter a name that contains `word`. If one of its
 * strings has that word, this reads all of the plugin. */
bool offers_name_with(const Stacks *stacks, StackId stack, const char *word);

#endif
