/* How likely it is that a pointer into an unloaded library will be used.
 *
 * It is an error where the plugin can be seen to have put it there: in a block allocated during its
 * call, or in a library that it calls. Elsewhere the host may have copied it for its own use and
 * be done with it, which is a warning. Some leftovers are known to be harmless. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_POINTERS_POINTER_SEVERITY_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_POINTERS_POINTER_SEVERITY_H

#include "recorder/features/unload/pointers/pointer_search.h"

/* The kind of finding for element `index` of pointer_search()'s result, or 0 for none. `calls` is a
 * table of direct keys in which answers are remembered, for one process. */
FindingKind pointer_finding_kind(const ProcessCheck *check, const GArray *matches, guint index,
                                 GHashTable *calls);

/* For a process that has stopped: why such a pointer is not the plugin's fault, if it is not. */
FindingExemption pointer_exemption(const ProcessCheck *check, const Holder *holder,
                                   TargetKind target, const Blame *blame);

#endif
