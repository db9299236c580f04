/* The kinds of message, from messages.def. */
#ifndef PLUGPROF_WIRE_MESSAGES_H
#define PLUGPROF_WIRE_MESSAGES_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    MESSAGE_NONE,
#define MESSAGE(name, traits) name,
#include "wire/messages.def"
#undef MESSAGE
    MESSAGE_KIND_COUNT
} MessageKind;

/* FOR_ names a receiver that takes a whole group. Any other picks its messages by name. */
typedef enum {
    FOR_MODULES = 1 << 0,
    FOR_CHECKS = 1 << 1,
    FOR_REGIONS = 1 << 2,
    FOR_POOLS = 1 << 3,
    FOR_CPU_PROFILER = 1 << 4,
    FOR_HEAP_PROFILER = 1 << 5,
    FROM_ANY_USER = 1 << 6, /* of the run; other control messages need root or the recorder's */
} MessageTraits;

/* Whether it has any of `traits`. `kind` may be any number that a host has written. */
static inline bool message_is(uint32_t kind, unsigned traits)
{
    static const unsigned traits_of[MESSAGE_KIND_COUNT] = {
#define MESSAGE(name, its_traits) [name] = (its_traits),
#include "wire/messages.def"
#undef MESSAGE
    };

    return kind < MESSAGE_KIND_COUNT && traits_of[kind] & traits;
}

#endif
