/* The variable that makes CPython allocate with malloc. It is never in a host's environment, where
 * a build that refuses it would inherit it. When an interpreter looks it up and finds it unset, the
 * agent asks the recorder whether to supply the value. */
#ifndef PLUGPROF_WIRE_SETTINGS_H
#define PLUGPROF_WIRE_SETTINGS_H

#include "wire/session.h"

#define SUPPLIED_SETTING "PYTHONMALLOC=malloc"

/* An address in getenv's caller -> whether to supply the value. */
enum { REQUEST_SETTING = REQUEST_FIRST_OF_API - 1 };

#endif
