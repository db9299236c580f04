/* Which generated function was at which address, and when. */
#ifndef PLUGPROF_RECORDER_JIT_CODE_MAP_H
#define PLUGPROF_RECORDER_JIT_CODE_MAP_H

#include "recorder/model/stacks.h"
#include "recorder/os/clock.h"

typedef struct CodeMap CodeMap;
typedef struct GdbObject GdbObject;

/* Lives as long as its map. */
typedef struct {
    uint64_t start, end;
    Timestamp since;
    const char *name;     /* as the runtime gave it */
    GdbObject *object;    /* NULL if a file named it */
    UnwindRule body_rule; /* RULE_UNKNOWN until a walk needs it */
    FrameId frame;        /* 0 until a stack holds it */
} Code;

/* Told of code that has lost some or all of its addresses to newer code. */
typedef void CodeReplacedFunc(const Code *code, void *data);

CodeMap *code_map_new(CodeReplacedFunc *replaced, void *data);
void code_map_free(CodeMap *map);

/* Copies `code`, with its name, over whatever has its addresses. */
void code_map_add(CodeMap *map, const Code *code);
/* The code that was at `address` at `time`, or NULL. Names can be written late, so if none was
 * there yet, it is the code that came first. Quick for a recent time. */
Code *code_map_find(const CodeMap *map, uint64_t address, Timestamp time);
/* The code that is at `address` now, or NULL. */
Code *code_map_current(const CodeMap *map, uint64_t address);
/* Every Code *, in the order in which they were added. */
const GPtrArray *code_map_history(const CodeMap *map);

/* For a GTree whose keys point to addresses. */
int compare_addresses(const void *left, const void *right, void *unused);

#endif
