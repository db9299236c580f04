/* The variable that makes CPython allocate with malloc. It is never in a host's environment, where
 * a build that refuses it would inherit it. When an interpreter looks it up and finds it unset, the
 * agent asks the recorder whether to supply the value. */
#ifndef PLUGPROF_WIRE_SETTINGS_H
#define PLUGPROF_WIRE_SETTINGS_H

#define SUPPLIED_SETTING "PYTHONMALLOC=malloc"

#endif
