#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

typedef struct __attribute__((packed)) Link {
    char tag;
    struct Link *next;
} Link;

static void *volatile scratch;

/* The new block is likely to get the address of one that the caches still list. */
EXPORT void lose(void)
{
    scratch = malloc(1000);
    free(scratch);
    scratch = malloc(1000);
    scratch = NULL;
}

EXPORT void *make(void)
{
    void *volatile block = malloc(200);

    return block;
}

EXPORT void keep_packed(void)
{
    static Link *volatile first;
    Link *link = calloc(1, sizeof *link);

    link->next = first;
    first = link;
}

/* As Redis keeps its strings: by the address after a header of three bytes. */
EXPORT void keep_past_header(void)
{
    static char *volatile strings[100];
    static int count;

    strings[count++] = (char *)malloc(40) + 3;
}

EXPORT void lose_tokens(void)
{
    scratch = strtok(strdup("key=value"), "=");
    scratch = NULL;
}
