#include <R.h>

#include "lose.h"

void work(void)
{
    LOSE(R_Calloc(200, char));
}
