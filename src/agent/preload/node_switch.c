/* The recorder knows only the folders that the host starts with. Each later program can have
 * others, and may be Node or load it. */
#include "wire/node_switch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* In place, since main() gets the environment too, and setenv() would allocate. */
__attribute__((constructor)) static void withdraw_harmful_switch(void)
{
    char *options = getenv("NODE_OPTIONS");
    char *ours = options ? strstr(options, NODE_MAP_SWITCH) : NULL;
    const int saved_errno = errno;

    if (ours && !(node_can_write_map() && node_can_write_log()))
        memset(ours, ' ', strlen(NODE_MAP_SWITCH));
    errno = saved_errno;
}
