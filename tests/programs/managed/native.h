/* The native half of each runtime's test: the same work as in the specimen `mixed`. */
#include "specimen.h"

enum { LAP_MS = 8, BLOCK_BYTES = 2048 };

static FRAME void native_hot(void)
{
    SPIN_MS(LAP_MS);
}

/* Burns CPU, and calls back while it holds one block. */
static FRAME void native_run(void (*callback)(void *), void *data)
{
    void *block = malloc(BLOCK_BYTES);

    ESCAPE(block);
    native_hot();
    callback(data);
    free(block);
}
