/* live_blocks COUNT: holds that many small blocks at once, then frees them. */
#include "specimen.h"

int main(int argc, char **argv)
{
    void **newest = NULL;

    for (long left = atol(argv[argc - 1]); left > 0; left--) {
        void **block = malloc(sizeof *block);

        REQUIRE(block);
        *block = newest;
        newest = block;
    }
    ESCAPE(newest);
    while (newest) {
        void **older = *newest;

        free(newest);
        newest = older;
    }
    return 0;
}
