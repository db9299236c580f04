/* What an image said about some of its addresses, kept after its file is released. */
#ifndef PLUGPROF_SYMBOLS_DESCRIPTIONS_H
#define PLUGPROF_SYMBOLS_DESCRIPTIONS_H

#include "symbols/image.h"

typedef struct Descriptions Descriptions;

/* Asks `image` about each uint64_t in `addresses`. */
Descriptions *descriptions_new(Image *image, const GArray *addresses);
void descriptions_free(Descriptions *descriptions);

/* As image_describe() and image_function_start(). */
void descriptions_describe(const Descriptions *descriptions, uint64_t address,
                           SourceLevelFunc *func, void *data);
bool descriptions_function_start(const Descriptions *descriptions, uint64_t address,
                                 uint64_t *start);

#endif
