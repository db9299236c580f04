/* Looks up names on a thread of its own: debug information can take seconds to read, and the host
 * waits for the recorder's main thread. */
#ifndef PLUGPROF_RECORDER_OUTPUT_SYMBOLIZER_H
#define PLUGPROF_RECORDER_OUTPUT_SYMBOLIZER_H

#include "recording/writer.h"
#include "symbols/image.h"

typedef struct Symbolizer Symbolizer;

/* Gets an image_problem(), from symbolizer_collect(). The same one may come again. */
typedef void ProblemFunc(void *data, const char *message);

Symbolizer *symbolizer_new(ProblemFunc *on_problem, void *data);
void symbolizer_free(Symbolizer *symbolizer);

/* Asks for the names of the frame numbered `frame`. `image` must outlive the symbolizer. */
void symbolizer_request(Symbolizer *symbolizer, Image *image, uint64_t address, uint32_t frame);
/* Releases the image once the names of `addresses` have been looked up and kept, which a later
 * symbolizer_collect() does. Takes over the array. */
void symbolizer_release_image(Symbolizer *symbolizer, Image *image, GArray *addresses);
/* Starts on what has been requested. */
void symbolizer_submit(Symbolizer *symbolizer);
/* The same, and writes the source records that are ready, waiting up to
 * `milliseconds` for some. Returns whether all are written. */
bool symbolizer_collect(Symbolizer *symbolizer, RecordingWriter *writer, unsigned milliseconds);

#endif
