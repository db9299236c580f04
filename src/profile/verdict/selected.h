/* The unload verdict, as far as a selection's plugin filter keeps it. */
#ifndef PLUGPROF_PROFILE_VERDICT_SELECTED_H
#define PLUGPROF_PROFILE_VERDICT_SELECTED_H

#include "profile/selection.h"
#include "profile/verdict/verdict.h"

/* With no suppressions. NULL if unloads were not checked. */
Verdict *selection_verdict(const Selection *selection);

#endif
