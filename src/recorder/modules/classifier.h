/* Tells a process's plugins from the rest, with no help from inside it: a library that nothing
 * loaded so far asks for by name must have come by dlopen or LoadLibrary. What libc loads for
 * itself is the host's. */
#ifndef PLUGPROF_RECORDER_MODULES_CLASSIFIER_H
#define PLUGPROF_RECORDER_MODULES_CLASSIFIER_H

#include "recorder/model/stacks.h"
#include "recorder/modules/files.h"

typedef struct Classifier Classifier;

typedef struct {
    ModuleRole role;
    Module *owner; /* of a dependency */
} Classification;

Classifier *classifier_new(void);
Classifier *classifier_copy(const Classifier *classifier);
void classifier_free(Classifier *classifier);

/* The role of a file that `pid` has just mapped. The first is taken for the program. */
Classification classifier_classify(Classifier *classifier, pid_t pid, Image *image,
                                   const char *path);

typedef struct {
    const Mapping *mapping;
    MappedFile file;
} NewFile;

/* /proc does not tell the order of loading. This removes from `new_files`, which is not empty, one
 * that could have come next. Note its load before asking again. */
NewFile classifier_take_next(Classifier *classifier, pid_t pid, GArray *new_files);

void classifier_note_load(Classifier *classifier, Module *module);
void classifier_note_unload(Classifier *classifier, const Module *module);
/* Whether the process has loaded what runs Windows programs. */
bool classifier_runs_windows(const Classifier *classifier);

#endif
