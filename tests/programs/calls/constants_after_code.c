/* Linked with -z noseparate-code, its constants follow its last function in one segment. They read
 * as a short jump into that function. */
#include "specimen.h"

EXPORT void plugin_main(void)
{
    __asm__ volatile(".pushsection .rodata\n"
                     ".byte 0xeb, 1f - . - 1\n"
                     ".popsection\n"
                     "nop; 1: nop; nop; nop; nop");
}
