/* What the probes on references are told, and what they report. */
#ifndef PLUGPROF_WIRE_REFERENCES_H
#define PLUGPROF_WIRE_REFERENCES_H

#include <stdint.h>

#include "arch/probe_stub.h"

typedef enum {
    REFERENCE_TAKE,        /* to the object in the argument */
    REFERENCE_TAKE_RESULT, /* to the object that it returns */
    REFERENCE_TAKE_STORED, /* to what it stores through the argument, if it returns the int 0 */
    REFERENCE_DROP,        /* of the object in the argument */
    REFERENCE_TEARDOWN,    /* the runtime is about to free all that this thread has made */

    /* A plugin's own function, where counts are changed inline. The counts of its first objects are
     * compared at entry and return. An object begins with its count and its type. */
    REFERENCE_COMPARE_ONE,   /* the argument is an object */
    REFERENCE_COMPARE_ARRAY, /* it points to as many objects as the next one says */
    REFERENCE_COMPARE_TUPLE, /* it is a tuple of them */
} ReferenceAction;

/* A probe's data. */
typedef struct __attribute__((may_alias)) {
    uint64_t function; /* its address in the process */
    uint8_t action;
    uint8_t argument;   /* from 1 */
    uint8_t scheme;     /* comes back in each note */
    uint8_t count_word; /* the object's word that begins with its 32-bit count; 0 if none does */
} ReferenceProbe;

_Static_assert(sizeof(ReferenceProbe) <= PROBE_DATA_WORDS * sizeof(uint64_t), "it must fit");

#define REFERENCE_COUNT_UNKNOWN UINT32_MAX

#endif
