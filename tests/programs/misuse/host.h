/* What the host offers its plugins. */
#include <stddef.h>

typedef struct {
    char *(*lend)(size_t size); /* a block that the host allocates ... */
    void (*take_back)(void);    /* ... and frees */
    int (*indulge)(void);       /* runs the host's own latent faults; 0 if they did no harm */
} Host;
