/* Looks up names on a thread of its own: debug information can take seconds to read, and the host
 * waits for the recorder's main thread. */
#ifndef PLUGPROF_RECORDER_OUTPUT_NAMER_H
#define PLUGPROF_RECORDER_OUTPUT_NAMER_H

#include "recording/writer.h"
#include "symbols/image.h"

typedef struct Namer Namer;

Namer *namer_new(void);
void namer_free(Namer *namer);

/* Asks for the names of the frame numbered `frame`. `image` must outlive the namer. */
void namer_request(Namer *namer, ElfImage *image, uint64_t address, uint32_t frame);
/* Starts on what has been requested, and writes the source records that are ready, waiting up to
 * `milliseconds` for some. Returns whether all are written. */
bool namer_collect(Namer *namer, RecordingWriter *writer, unsigned milliseconds);

#endif
