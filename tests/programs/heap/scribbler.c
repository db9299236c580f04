/* Allocates on two threads while writing seeded garbage over the memory that plugprof shares.
 * usage: scribbler SEED rings|session */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned seed;
static int hits_session;

static void scribble(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];

    while (fgets(line, sizeof line, maps)) {
        char *rest;
        char *start = (char *)strtoul(line, &rest, 16);
        const size_t size = (size_t)((char *)strtoul(rest + 1, NULL, 16) - start);

        if (!strstr(line, "memfd:plugprof") || (size == 4096) != hits_session)
            continue;
        for (int i = 0; i < 2000; i++)
            start[(size_t)rand_r(&seed) % (i % 100 ? size : 256)] = (char)rand_r(&seed);
    }
    fclose(maps);
}

static void *work(void *scribbles)
{
    for (int i = 0; i < 200000; i++) {
        void *volatile block = malloc(i % 100);

        free(block);
        if (scribbles && i % 20000 == 10000)
            scribble();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t other;

    seed = (unsigned)strtoul(argv[argc - 2], NULL, 10);
    hits_session = strcmp(argv[argc - 1], "session") == 0;
    pthread_create(&other, NULL, work, NULL);
    work(&seed);
    pthread_join(other, NULL);
    puts("survived");
    return 0;
}
