/* Has libc load a character set converter that needs a second library, and unload both, three
 * times. libc does that without calling dlclose. */
#include <iconv.h>

#include "specimen.h"

static void use_converter(const char *name)
{
    REQUIRE(iconv_close(iconv_open(name, "UTF-8")) == 0);
}

int main(void)
{
    for (int round = 0; round < 3; round++) {
        use_converter("KOI8-R");
        use_converter("EUC-JP");
        /* A converter goes after a few uses of others. */
        for (int i = 0; i < 5; i++)
            use_converter("KOI8-R");
    }
    say("done\n");
    return 0;
}
