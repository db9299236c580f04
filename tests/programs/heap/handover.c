/* Threads pass blocks to each other to free, so that addresses keep changing hands.
 * Makes 4 x 200,000 blocks in make_block and frees them all, then keeps 7 from keep_block. */
#include <pthread.h>
#include <stdatomic.h>

#include "specimen.h"

enum { THREADS = 4, BLOCKS = 200000, SHELVES = 4 };

static void *_Atomic shelves[SHELVES];

static FRAME void make_block(unsigned turn)
{
    free(atomic_exchange(&shelves[turn % SHELVES], malloc(48)));
}

static FRAME void keep_block(void)
{
    ESCAPE(malloc(48));
}

static void *work(void *unused)
{
    for (unsigned turn = 0; turn < BLOCKS; turn++)
        make_block(turn);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SHELVES; i++)
        free(shelves[i]);
    for (int i = 0; i < 7; i++)
        keep_block();
    return 0;
}
