/* Frees 20 blocks of 100,000 bytes, and allocates nothing in between. */
#include <stdlib.h>

int main(void)
{
    static void *volatile blocks[20];

    for (int i = 0; i < 20; i++)
        blocks[i] = malloc(100000);
    for (int i = 0; i < 20; i++)
        free(blocks[i]);
    return 0;
}
