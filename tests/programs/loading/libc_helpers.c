/* Makes libc load a character set converter, the name services "compat" and "mine", and libgcc_s.
 * It is a program, a plugin, or with -DSERVICE the name service "mine". */
#include <execinfo.h>
#include <iconv.h>
#include <nss.h>
#include <pwd.h>

#include "work.h"

#ifdef SERVICE
EXPORT enum nss_status _nss_mine_getpwnam_r(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return NSS_STATUS_NOTFOUND;
}
#else
EXPORT void plugin_main(void)
{
    void *frame;

    REQUIRE(iconv_close(iconv_open("KOI8-R", "UTF-8")) == 0);
    REQUIRE(__nss_configure_lookup("passwd", "compat mine") == 0);
    REQUIRE(!getpwnam("no such user"));
    REQUIRE(backtrace(&frame, 1) == 1);
}

int main(void)
{
    plugin_main();
    return 0;
}
#endif
