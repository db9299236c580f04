/* host PLUGIN LEAKS: counts references of its own, and gives 20 objects to the plugin. */
#include <dlfcn.h>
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

int main(int count, char **words)
{
    void *plugin = dlopen(words[1], RTLD_NOW);
    int *(*work)(int *object, int leaks) = dlsym(plugin, "work");

    for (int i = 0; count == 3 && i < 20; i++) {
        int *object = malloc(sizeof *object);

        *object = 1;
        object_unref(NULL, work(object, atoi(words[2])));
        object_unref(NULL, object);
    }
    return dlclose(plugin);
}
