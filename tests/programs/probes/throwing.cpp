/* Built with -static-libgcc, it holds an unwinder, which starts from its own return address. */
#include "specimen.h"

static int cleaned;

struct Cleaner {
    ~Cleaner()
    {
        cleaned++;
    }
};

extern "C" FRAME void throw_number(int number)
{
    const Cleaner cleaner;

    throw number;
}

EXPORT void plugin_main(void)
{
    for (int i = 0; i < 10; i++) {
        try {
            throw_number(i);
        } catch (int number) {
            REQUIRE(number == i && cleaned == i + 1);
        }
    }
}
