/* The probes on functions whose effect on references is known only when they return. */
#include "wire/references.h"

#include "agent/check/watch.h"
#include "agent/probes/handler.h"

enum { COMPARED_OBJECTS = 3 };

/* In words: where an object has its type and a tuple its length, and where the tuple's type has the
 * offset of the items. */
enum { TYPE_WORD = 1, LENGTH_WORD = 2, ITEMS_OFFSET_WORD = 4 };

/* What a call saves from its entry to its return. */
typedef struct __attribute__((may_alias)) {
    uint64_t function;
    uint8_t action, scheme;
    uint16_t counts[COMPARED_OBJECTS];   /* their low bits */
    uintptr_t objects[COMPARED_OBJECTS]; /* inverted, or the search would take them for holders */
} OpenReference;

_Static_assert(sizeof(OpenReference) <= PROBE_SAVED_WORDS * sizeof(uint64_t), "it must fit");

/* 0 if it cannot be read: a function that ignores an argument may be given anything. */
static uintptr_t word_at(uintptr_t address, uintptr_t index)
{
    address += index * sizeof address;
    return address && address % sizeof address == 0 && system_can_read(page_floor(address))
               ? *(const volatile uintptr_t *)address
               : 0;
}

static void save_counts(const ProbeFrame *frame, const ReferenceProbe *probe, OpenReference *call)
{
    const uintptr_t argument = probe_frame_argument(frame, probe->argument - 1);
    uintptr_t items = 0, length = 1;

    if (probe->action == REFERENCE_COMPARE_ARRAY) {
        items = argument;
        length = probe_frame_argument(frame, probe->argument);
    } else if (probe->action == REFERENCE_COMPARE_TUPLE) {
        length = word_at(argument, LENGTH_WORD);
        items = length ? argument + word_at(word_at(argument, TYPE_WORD), ITEMS_OFFSET_WORD) : 0;
    }
    for (unsigned i = 0; i < COMPARED_OBJECTS; i++) {
        uintptr_t object = i >= length ? 0 : items ? word_at(items, i) : argument;

        for (unsigned earlier = 0; earlier < i; earlier++)
            if (call->objects[earlier] == ~object)
                object = 0;
        call->objects[i] = ~object;
        call->counts[i] = (uint16_t)word_at(object, 0);
    }
}

static bool on_entry(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const ReferenceProbe *probe = (const ReferenceProbe *)data;
    OpenReference *call = (OpenReference *)saved;

    *call = (OpenReference){ probe->function, probe->action, probe->scheme };
    if (probe->action == REFERENCE_TAKE_STORED)
        call->objects[0] = ~probe_frame_argument(frame, probe->argument - 1);
    else if (probe->action != REFERENCE_TAKE_RESULT)
        save_counts(frame, probe, call);
    return true;
}

static void compare_counts(const ProbeFrame *frame, const OpenReference *call)
{
    for (unsigned i = 0; i < COMPARED_OBJECTS; i++) {
        const uintptr_t object = ~call->objects[i], count = word_at(object, 0);
        /* The reference to the result is the caller's. */
        const int16_t rise =
            (int16_t)(count - call->counts[i] - (object == probe_frame_result(frame)));

        if (count && rise > 0)
            WATCH_NOTE(probe_frame_start(frame), NOTE_REFERENCE_TAKEN,
                       .reference = { call->scheme, object, (uint32_t)(count - (uintptr_t)rise),
                                      call->function, word_at(object, TYPE_WORD) });
    }
}

static void on_return(const ProbeFrame *frame, const uint64_t *saved)
{
    const OpenReference *call = (const OpenReference *)saved;
    uintptr_t object = probe_frame_result(frame);

    if (call->action == REFERENCE_TAKE_STORED) {
        object = (int)object == 0 ? word_at(~call->objects[0], 0) : 0;
    } else if (call->action != REFERENCE_TAKE_RESULT) {
        compare_counts(frame, call);
        return;
    }
    if (object)
        WATCH_NOTE(probe_frame_start(frame), NOTE_REFERENCE_TAKEN,
                   .reference = { call->scheme, object, REFERENCE_COUNT_UNKNOWN });
}

static bool wants_return(const ProbeFrame *frame, const uint64_t *data)
{
    (void)frame, (void)data;
    return true;
}

PROBE_HANDLER(PROBE_REFERENCE_RESULT, on_entry, on_return, .wants_return = wants_return);
