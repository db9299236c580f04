#include <EXTERN.h>
#include <perl.h>

#include <XSUB.h>

#include "lose.h"

XS_EXTERNAL(work)
{
    dXSARGS;

    LOSE(safemalloc(200));
    XSRETURN_IV(items);
}
