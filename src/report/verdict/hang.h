/* Where the threads were when --timeout ended a run. */
#ifndef PLUGPROF_REPORT_VERDICT_HANG_H
#define PLUGPROF_REPORT_VERDICT_HANG_H

#include "report/json.h"
#include "report/terminal.h"

/* One line, or NULL if the run did not time out. */
char *describe_hang(const Profile *profile);
/* Threads of a process that would read the same are shown once. Prints nothing if there are none.
 */
void hang_print(const Profile *profile, const Terminal *terminal);
/* NULL if the run did not time out. */
json_t *json_of_hang(const Profile *profile);

#endif
