/* A library that the host has loaded. Each function loses 70 bytes. With -DUSER it is a plugin
 * whose initialiser calls both. */
#include "work.h"

char *text_split(void);
void text_init(void);

#ifdef USER
EXPORT void init_text(void)
{
    text_init();
    ESCAPE(text_split());
}
#else
EXPORT char *text_split(void)
{
    char *volatile text = malloc(70);

    return text;
}

EXPORT void text_init(void)
{
    ESCAPE(malloc(70));
}
#endif
