#include <security/pam_modules.h>

#include "lose.h"

int pam_sm_authenticate(pam_handle_t *handle, int flags, int count, const char **arguments)
{
    LOSE(malloc(200));
    return PAM_SUCCESS;
}
