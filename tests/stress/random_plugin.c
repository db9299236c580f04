/* Built twice, with -DALLOCATE=alpha_allocate and omega_allocate, to share addresses. */
#include "ledger.h"

ACCOUNTED_FUNCTION(ALLOCATE)

EXPORT void plugin_main(Account *account, unsigned count)
{
    ALLOCATE(account, count);
}
