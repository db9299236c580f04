/* Whether a runtime has, and may be given, the variable that makes it allocate with malloc. Each
 * function takes an allocator that has a `setting`. */
#ifndef PLUGPROF_RECORDER_MODULES_ALLOCATOR_SETTINGS_H
#define PLUGPROF_RECORDER_MODULES_ALLOCATOR_SETTINGS_H

#include <sys/types.h>

#include "recorder/modules/allocators.h"

typedef enum { SETTING_UNSET, SETTING_SAME, SETTING_OTHER } SettingState;

/* Adds the harmless settings of `set`, unless the user has set those variables. Takes and returns
 * an environment as g_environ_setenv() does. */
char **allocator_settings_add(AllocatorSet set, char **environment);

/* What process `pid` started with. A variant such as PYTHONMALLOC=malloc_debug is the same. */
SettingState allocator_setting_state(const Allocator *allocator, pid_t pid);

/* Why `module` in process `pid` must not be given the setting, with the remedy; or NULL. The caller
 * frees it. */
char *allocator_setting_harm(const Allocator *allocator, const Module *module, pid_t pid);

#endif
