/* Prints a checksum of its own code, which ends in a jump to malloc. */
#include "specimen.h"

extern const unsigned char first_byte[] __asm__("__start_guarded");
extern const unsigned char end_of_bytes[] __asm__("__stop_guarded");

EXPORT __attribute__((section("guarded"))) void *make(size_t size)
{
    return malloc(size + 1);
}

EXPORT void plugin_main(void)
{
    unsigned sum = 0;

    for (const unsigned char *byte = first_byte; byte < end_of_bytes; byte++)
        sum = sum * 31 + *byte;
    free(make(40));
    say("%x\n", sum);
}
