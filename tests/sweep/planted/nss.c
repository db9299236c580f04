#include <nss.h>
#include <pwd.h>

#include "lose.h"

enum nss_status _nss_planted_getpwnam_r(const char *name, struct passwd *entry, char *buffer,
                                        size_t size, int *error)
{
    LOSE(malloc(200));
    *entry = (struct passwd){ (char *)name, "x", 1, 1, "", "/", "/bin/false" };
    return NSS_STATUS_SUCCESS;
}
