/* What a value inside an unloaded library pointed at, going by the library's file. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_POINTERS_POINTER_TARGET_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_POINTERS_POINTER_TARGET_H

#include "recorder/features/unload/process_check.h"

/* In rising order of what they tell: a holder with several pointers is reported by its highest. */
typedef enum {
    TARGET_NONE,   /* a return address, a table of the loader, or a mere number */
    TARGET_HANDLE, /* __dso_handle, under which libc files the library's registrations */
    TARGET_EXPORT, /* an exported symbol, which anyone can have from dlsym */
    TARGET_BUFFER, /* the middle of a variable, or a variable with no symbol */
    TARGET_DATA,   /* a variable or a constant */
    TARGET_STRING,
    TARGET_FUNCTION,
    TARGET_VTABLE,
} TargetKind;

typedef struct {
    TargetKind kind;
    bool is_exported;
} PointerTarget;

/* `address` is one of the module's file. */
PointerTarget pointer_target_at(const Module *module, uint64_t address);
/* "the function `f`" and the like; for a vtable, the class. */
const char *pointer_target_describe(ProcessCheck *check, const Module *module, uint64_t address,
                                    TargetKind kind);

#endif
