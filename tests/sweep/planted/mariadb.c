#include "lose.h"

char planted_init(void *state, void *arguments, char *message)
{
    return 0;
}

long long planted(void *state, void *arguments, char *is_null, char *error)
{
    LOSE(malloc(200));
    return 1;
}
