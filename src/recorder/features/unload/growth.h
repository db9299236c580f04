/* Growth in plugins that are never unloaded: places whose live bytes are still rising steadily when
 * the process ends. A place is the plugin's part of an allocation stack, whichever thread and host
 * function called it.
 *
 * Times are the agent's stamps, less the stretches in which the process did not run at all. So the
 * result depends neither on the length of the run nor on how promptly the recorder reads. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_GROWTH_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_GROWTH_H

#include "recorder/features/unload/process_check.h"

Growth *growth_new(void);
void growth_free(Growth *growth);

/* For each allocation and free under a plugin. `change` is negative for a free. */
void growth_note_change(ProcessCheck *check, StackId stack, Amount change, uint64_t stamp);
/* Call it regularly, to find the stretches in which the process is idle. */
void growth_tick(ProcessCheck *check);

/* Forgets the places of the plugins that were unloaded: the leak scan accounts for their blocks. */
void growth_note_unload(const Unload *unload);
/* Decides which places are growing. Later calls and changes have no effect, so what exit handlers
 * and destructors free still counts. */
void growth_note_exit(ProcessCheck *check);
/* Bytes that another finding reports. A place with mostly such bytes gets no second finding. */
void growth_discount(ProcessCheck *check, StackId stack, uint64_t bytes);
void growth_write(ProcessCheck *check);

#endif
