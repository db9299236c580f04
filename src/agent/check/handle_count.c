#include "agent/check/handle_count.h"

#include <dlfcn.h>

#include "agent/os/system.h"

/* The count lies well within this much of the private part of a link_map, which is longer. */
enum { SEARCHED_WORDS = 32 * sizeof(void *) + 8 };

/* Its place differs between releases: it is the one word that each dlopen raises by one. */
static unsigned find_count(void)
{
    unsigned before[SEARCHED_WORDS];
    const volatile unsigned *program = dlopen(NULL, RTLD_LAZY);
    unsigned place = 0, matches = 0;

    if (!program)
        return 0;
    for (unsigned i = 0; i < SEARCHED_WORDS; i++)
        before[i] = program[i];
    for (unsigned opened = 0; opened < 2; opened++)
        if (!dlopen(NULL, RTLD_LAZY))
            return 0;
    for (unsigned i = 0; i < SEARCHED_WORDS; i++) {
        if (program[i] == before[i] + 2) {
            place = i;
            matches++;
        }
    }
    return matches == 1 ? place : 0;
}

int handles_count(const struct link_map *library)
{
    KEEP_ERRNO();
    static _Atomic unsigned place;

    /* Outside the agent's bracket: dlopen frees the last error's message, which must be seen. */
    if (!place) {
        const unsigned found = find_count();

        if (found)
            place = found;
    }
    return place ? (int)((const volatile unsigned *)library)[place] : -1;
}
