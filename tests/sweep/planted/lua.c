#include "lose.h"

int work(void *state)
{
    LOSE(malloc(200));
    return 0;
}
