#include <config.h>

#include <builtins.h>
#include <shell.h>

#include "lose.h"

static int work(WORD_LIST *words)
{
    LOSE(xmalloc(200));
    return EXECUTION_SUCCESS;
}

struct builtin work_struct = { "work", work, BUILTIN_ENABLED, (char *[]){ NULL }, "work" };
