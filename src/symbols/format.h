/* What an object format provides to image.c. Each format has a folder here. */
#ifndef PLUGPROF_SYMBOLS_FORMAT_H
#define PLUGPROF_SYMBOLS_FORMAT_H

#include "symbols/image.h"

/* The part of an image that its format fills in, apart from `origin`. It outlives the reader. */
typedef struct {
    ImageOrigin origin;
    const uint8_t *bytes; /* the whole file, for as long as the reader is open */
    size_t size;
    ImageFacts facts;
    /* What `facts` points to: copies, since the file may change. */
    GStringChunk *strings;
    GArray *segments;
    GPtrArray *needed;
    char *problem; /* for image_problem() */
} ImageFile;

void image_file_add_segment(ImageFile *file, ImageSegment segment);
/* From `describe` alone. The first one stays. */
G_GNUC_PRINTF(2, 3)
void image_file_set_problem(ImageFile *file, const char *format, ...);
/* Sets the file's `bytes` and `size` from the arguments of `open`. Returns what holds them. */
GBytes *image_file_load(ImageFile *file, int fd, GBytes *bytes);
/* What read-only data is, which starts with `bytes`: a string, or another constant. */
ImageContent image_content_of_constant(const char *bytes, size_t size);

typedef struct {
    ImageKind kind;
    const char *magic;
    /* Reads `bytes`, or `fd` if that is NULL, and keeps neither. Returns a reader, or NULL. */
    void *(*open)(ImageFile *file, int fd, GBytes *bytes);
    void (*close)(void *reader);

    /* Each keeps the contract of the image_ function of its name, threads included. None is called
     * once the file has changed or the image is released. A format may leave out any but
     * `describe`, which is as if it had no answer. */
    ImageRule (*rule)(void *reader, uint64_t address);
    UnwindRule (*epilogue_rule)(void *reader, uint64_t address);
    void (*describe)(void *reader, uint64_t address, SourceLevelFunc *func, void *data);
    bool (*function_start)(void *reader, uint64_t address, uint64_t *start, uint64_t *size);
    bool (*symbol_at)(void *reader, uint64_t address, ImageSymbol *symbol);
    void (*foreach_named)(void *reader, const char *name, ImageSymbolFunc *func, void *data);
    void (*foreach_symbol)(void *reader, bool with_debug_file, ImageSymbolFunc *func, void *data);
    const char *(*forwarder)(void *reader, const char *name);
    bool (*imports)(void *reader, const char *name);
    void (*import_slots)(void *reader, bool (*is_wanted)(const char *name), ImageImports *imports);
    const char *(*import_at)(void *reader, uint64_t address, bool is_slot);
    ImageContent (*content_at)(void *reader, uint64_t address);
    bool (*points_to_itself)(void *reader, uint64_t address);
    bool (*takes_address)(void *reader, uint64_t address);
    Linkage *(*linkage)(void *reader); /* may be NULL */
} ImageFormat;

extern const ImageFormat elf_format, pe_format, pdb_format;

#endif
