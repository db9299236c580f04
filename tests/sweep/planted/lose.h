/* The leak that each of these plugins has. */
#ifndef LOSE_H
#define LOSE_H

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Drops the pointer that `allocation` gives, and adds a byte to the file TALLY, so that the number
 * of lost blocks is known without plugprof. */
#define LOSE(allocation)                                                \
    do {                                                                \
        void *volatile block = (allocation);                            \
        const int tally = open(TALLY, O_WRONLY | O_APPEND | O_CLOEXEC); \
                                                                        \
        if (!block || write(tally, "x", 1) != 1 || close(tally) != 0)   \
            abort();                                                    \
        block = NULL;                                                   \
    } while (0)

#endif
