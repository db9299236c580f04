/* A plugin with counted objects of its own. Each call loses $LOSSES references. */
#include <stdlib.h>

__attribute__((noipa)) void object_ref(int *count)
{
    __atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
}

__attribute__((noipa)) void object_unref(void *context, int *count)
{
    (void)context;
    if (__atomic_sub_fetch(count, 1, __ATOMIC_SEQ_CST) == 0)
        free(count);
}

void work(void)
{
    for (int i = atoi(getenv("LOSSES")); i > 0; i--) {
        int *object = malloc(100);

        *object = 1;
        for (volatile int takes = 0; takes < 2; takes++)
            object_ref(object); /* takes object */
        object_unref(NULL, object);
    }
}
