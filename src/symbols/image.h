/* A program or library: what it is, how to unwind its code and what its addresses are called.
 *
 * Addresses are the file's own virtual addresses, before any load bias; a PE file's count from its
 * base. Opening is cheap: tables are built when first needed. Three groups of calls may run at
 * once, on different threads: image_rule(), image_describe(), and the rest. The first two take one
 * thread each. */
#ifndef PLUGPROF_SYMBOLS_IMAGE_H
#define PLUGPROF_SYMBOLS_IMAGE_H

#include <glib.h>

#include "arch/arch.h"
#include "arch/unwind.h"
#include "symbols/linkage.h"

typedef struct Image Image;

/* Where separate debug files are looked for, beside the standard places. Members may be NULL. */
typedef struct {
    const char *path; /* the file's path as the host sees it, for its debuglink */
    const char *root; /* the host's root folder, if it has a mount namespace of its own */
    const char *const *debug_dirs;
} ImageOrigin;

typedef struct {
    uint64_t address, size;
    uint64_t file_offset, file_size;
    bool writable, executable;
} ImageSegment;

typedef enum { IMAGE_NONE, IMAGE_ELF, IMAGE_PE, IMAGE_PDB } ImageKind;

typedef struct {
    ImageKind format;
    const Arch *arch;          /* NULL for a PDB, which has only a build id */
    unsigned word_size;        /* 4 or 8 */
    const char *build_id;      /* in hex; "" if it has none */
    const char *soname;        /* or NULL */
    const char *interpreter;   /* NULL for a static program and for most libraries */
    const char *const *needed; /* ends with NULL; a PE file's are in lower case */
    const ImageSegment *segments;
    unsigned segment_count;
    uint64_t start, end; /* the span of the segments */
    uint64_t code_end;   /* of the last executable section; 0 if there are no section headers */
    bool nodelete;
    bool is_program;    /* an .exe, or an ELF file that names a loader and has no soname */
    bool is_managed;    /* an assembly for .NET, with no native code but what was precompiled */
    const char *mark;   /* the text that a PE file has in place of a DOS program; or NULL */
    const char *damage; /* a clause that says what is wrong with the file; or NULL */
} ImageFacts;

typedef struct {
    const char *name; /* mangled; valid until the image is released or freed */
    uint64_t address, size;
    bool is_function, is_unique, is_exported;
    bool is_indirect; /* an IFUNC: the code at `address` only chooses the function */
} ImageSymbol;

typedef bool ImageSymbolFunc(const ImageSymbol *symbol, void *data);

/* One level of source at an address. The strings are valid during the callback alone. */
typedef struct {
    const char *function; /* demangled; NULL if no symbol covers the address */
    const char *symbol;   /* mangled; NULL if it is the same as `function` */
    const char *file;     /* or NULL */
    unsigned line;        /* or 0 */
} SourceLevel;

typedef void SourceLevelFunc(const SourceLevel *level, void *data);

/* An unwind rule. In prologues and assembly the CFA can hang on a register that a rule cannot name:
 * then the rule is written as if that register were sp, and `base_register` is its DWARF number.
 * Otherwise it is -1. */
typedef struct {
    UnwindRule rule;
    int base_register;
    /* vfork holds its return address in a register. The rule is then RULE_STUCK, its offset leads
     * from sp to the CFA, and this is the register's DWARF number plus one. Otherwise it is 0. */
    int return_register;
    /* The rule also holds for this many bytes before and after the address. */
    uint16_t before, after;
} ImageRule;

/* `fd` stays the caller's; `origin` may be NULL. A small file outside the system's folders is
 * copied. Any other is mapped: if it is overwritten or cut short later, the image stops giving
 * answers. That takes a SIGBUS handler, so no thread that uses an image may block SIGBUS. */
Image *image_open(int fd, const ImageOrigin *origin, GError **error);
/* The same for a regular file; NULL for anything else. */
Image *image_open_path(const char *path, const char *const *debug_dirs);
/* For a file held in memory: a vdso, or an object that a JIT registered, whose segments are its
 * placed sections. Section headers are optional. */
Image *image_new_from_bytes(GBytes *bytes, GError **error);
Image *image_ref(Image *image);
void image_unref(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_unref)

/* The format that a file claims to have, which begins with `head` or is open as `fd`. */
ImageKind image_kind_of(const void *head, size_t size);
ImageKind image_kind_of_file(int fd);

/* The size of its private copy of the file; 0 if it has none. */
size_t image_copy_size(const Image *image);
/* Whether that copy is the same as what the file `fd` holds now. */
bool image_is_copy_of(const Image *image, int fd);

/* Gives up the file's contents, in two steps. The first takes the place of a call to
 * image_describe(). The second takes the place of one to image_rule() and of one of the
 * rest. From then on the image knows its facts, and can describe and find the function start of
 * each uint64_t in `addresses`, but of nothing else. */
void image_prepare_release(Image *image, const GArray *addresses);
void image_release(Image *image);

const ImageFacts *image_facts(const Image *image);

/* RULE_UNKNOWN if no table covers `address`. Not cached: that is the caller's job. */
ImageRule image_rule(Image *image, uint64_t address);
/* A PE file's tables leave epilogues out. This is for a thread that is about to run the instruction
 * at `address`, and is RULE_UNKNOWN wherever image_rule() holds. */
UnwindRule image_epilogue_rule(Image *image, uint64_t address);

/* Calls `func` for each inlined function at `address`, innermost first, and last for the function
 * that holds them. No call if nothing is known. May take long: it reads debug information. */
void image_describe(Image *image, uint64_t address, SourceLevelFunc *func, void *data);
/* Why image_describe() has told less than it should have, with the remedy; or NULL. For the same
 * thread. */
const char *image_problem(const Image *image);

/* Where the function that holds `address` starts, by its unwind table, which a stripped file keeps.
 * A function's cold part has a start of its own. Cheap. If false, `start` is left alone. */
bool image_function_start(Image *image, uint64_t address, uint64_t *start);
/* By the same table: the size of the function that starts at `address`, or 0 if none does. */
uint64_t image_function_size(Image *image, uint64_t address);

/* The function or variable whose extent covers `address`; never a merely nearby one. */
bool image_symbol_at(Image *image, uint64_t address, ImageSymbol *symbol);
/* Looks for a definition in the file's own symbol tables. An exported one comes first. */
bool image_find_symbol(Image *image, const char *name, ImageSymbol *symbol);
/* Calls `func` for each of those, until it returns false. An ELF file can have several
 * versions of a name; a PE file tells of one definition at most. */
void image_foreach_named(Image *image, const char *name, ImageSymbolFunc *func, void *data);
/* Calls `func` for each definition in the file's own symbol tables, until it returns false. */
void image_foreach_symbol(Image *image, ImageSymbolFunc *func, void *data);
/* The same, and for a stripped file also the symbols of its separate debug file. */
void image_foreach_known_symbol(Image *image, ImageSymbolFunc *func, void *data);
/* "DLL.name" if the file exports `name` only as another DLL's definition; else NULL. */
const char *image_forwarder(Image *image, const char *name);
/* Whether the file defines `name` for other modules. */
bool image_exports(Image *image, const char *name);
/* Whether the file expects the loader to supply `name`. */
bool image_imports(Image *image, const char *name);
/* Whether the file's read-only data contains `text`. Reads all of that. */
bool image_has_text(Image *image, const char *text);
/* The same for a short string that begins with `start`, and that `is_wanted` accepts. */
typedef bool ImageStringFunc(const char *string, const void *data);
bool image_has_string(Image *image, const char *start, ImageStringFunc *is_wanted,
                      const void *data);

typedef struct {
    GHashTable *slots; /* the caller's table, which gets each slot's address -> its name */
    uint64_t plt_start, plt_end, got;
} ImageImports;

/* Finds the slots through which the file calls each function that `is_wanted` accepts. */
void image_import_slots(Image *image, bool (*is_wanted)(const char *name), ImageImports *imports);
/* The symbol that the PLT stub, or with `is_slot` the relocated word, at `address` leads to. "" if
 * it names none, and NULL if there is no stub. */
const char *image_import_at(Image *image, uint64_t address, bool is_slot);
/* The `file_size` bytes of one of its segments, or NULL. */
const uint8_t *image_segment_bytes(Image *image, const ImageSegment *segment);

typedef struct {
    enum {
        CONTENT_UNKNOWN, /* the file has no section headers */
        CONTENT_NONE,    /* padding, or a table of the linker */
        CONTENT_CODE,
        CONTENT_VARIABLE,
        CONTENT_CONSTANT,
        CONTENT_STRING,
    } kind;
    const char *string; /* for CONTENT_STRING: valid UTF-8 */
} ImageContent;

ImageContent image_content_at(Image *image, uint64_t address);
/* Whether the word at `address` holds its own address, as __dso_handle does. */
bool image_points_to_itself(Image *image, uint64_t address);
/* Whether a relocation, other than for a call, names the exported symbol at `address`. */
bool image_takes_address(Image *image, uint64_t address);

/* NULL unless it is an ELF file that can still be read. */
Linkage *image_linkage(Image *image);

/* C++, also Microsoft's, and Rust. Any other name comes back as a copy. Free with g_free(). */
char *demangle(const char *symbol);

#endif
