#include "symbols/image.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/native.h"
#include "symbols/descriptions.h"
#include "symbols/format.h"
#include "symbols/regular_file.h"

enum {
    HEAD_BYTES = 1024, /* enough to hold the headers and the build id */
    FILE_COPY_MAX_BYTES = 32 << 20,
};

static const ImageFormat *const formats[] = { &elf_format, &pe_format, &pdb_format };

struct Image {
    const ImageFormat *format;
    void *reader; /* NULL once released */
    ImageFile file;
    void *head; /* how a mapped file began when it was opened */
    size_t head_size, copy_size;
    Descriptions *kept; /* from image_prepare_release() on */
};

/* libdw maps split DWARF files by itself, so there is no list of our mappings to check against. */
static void replace_missing_page(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
    const int saved_errno = errno;
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % PAGE_BYTES;

    /* Another process sent it, perhaps the host to its whole process group. */
    if (info->si_code <= 0)
        return;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
             0) == MAP_FAILED) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
    errno = saved_errno;
}

static void catch_missing_pages(void)
{
    static gsize done;

    if (g_once_init_enter(&done)) {
        const struct sigaction action = { .sa_sigaction = replace_missing_page,
                                          .sa_flags = SA_SIGINFO };

        sigaction(SIGBUS, &action, NULL);
        g_once_init_leave(&done, 1);
    }
}

/* A descriptor for a private copy of a file, or -1 if it is too large to be worth copying. */
static int copy_file(int fd)
{
    struct stat status;
    struct rlimit limit;

    if (fstat(fd, &status) != 0 || status.st_size > FILE_COPY_MAX_BYTES ||
        getrlimit(RLIMIT_FSIZE, &limit) != 0 || (rlim_t)status.st_size > limit.rlim_cur)
        return -1;

    const int copy = memfd_create("plugprof-image", MFD_CLOEXEC);
    off_t offset = 0;

    if (copy >= 0 && sendfile(copy, fd, &offset, (size_t)status.st_size) != status.st_size) {
        close(copy);
        return -1;
    }
    return copy;
}

/* Package managers replace a file by renaming; `cp` in a developer's folder writes into it. */
static bool may_be_overwritten(const char *path)
{
    return !path ||
           !g_regex_match_simple("^(/usr)?/(s?bin|lib(32|64|exec)?)/", path, G_REGEX_RAW, 0);
}

static const ImageFormat *format_of(const void *head, size_t size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (size >= strlen(formats[i]->magic) &&
            memcmp(head, formats[i]->magic, strlen(formats[i]->magic)) == 0)
            return formats[i];
    return NULL;
}

static const ImageFormat *format_of_file(int fd)
{
    char magic[32];
    const ssize_t size = pread(fd, magic, sizeof magic, 0);

    return size > 0 ? format_of(magic, (size_t)size) : NULL;
}

ImageKind image_kind_of(const void *head, size_t size)
{
    const ImageFormat *format = format_of(head, size);

    return format ? format->kind : IMAGE_NONE;
}

ImageKind image_kind_of_file(int fd)
{
    const ImageFormat *format = format_of_file(fd);

    return format ? format->kind : IMAGE_NONE;
}

void image_file_add_segment(ImageFile *file, ImageSegment segment)
{
    ImageFacts *facts = &file->facts;

    facts->start = facts->segment_count++ ? MIN(facts->start, segment.address) : segment.address;
    facts->end = MAX(facts->end, segment.address + segment.size);
    facts->segments = (const void *)g_array_append_val(file->segments, segment)->data;
}

void image_file_set_problem(ImageFile *file, const char *format, ...)
{
    va_list arguments;

    if (file->problem)
        return;
    va_start(arguments, format);
    file->problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

GBytes *image_file_load(ImageFile *file, int fd, GBytes *bytes)
{
    g_autoptr(GMappedFile) mapped = bytes ? NULL : g_mapped_file_new_from_fd(fd, FALSE, NULL);
    GBytes *contents = bytes ? g_bytes_new(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
                       : mapped ? g_mapped_file_get_bytes(mapped)
                                : g_bytes_new(NULL, 0);

    file->bytes = g_bytes_get_data(contents, &file->size);
    return contents;
}

static bool is_text(const char *bytes, size_t size)
{
    const size_t length = strnlen(bytes, size);

    for (size_t i = 0; i < length; i++)
        if (g_ascii_iscntrl(bytes[i]) && !g_ascii_isspace(bytes[i]))
            return false;
    return length && length < size && g_utf8_validate_len(bytes, length, NULL);
}

ImageContent image_content_of_constant(const char *bytes, size_t size)
{
    return size && is_text(bytes, size) ? (ImageContent){ CONTENT_STRING, bytes }
                                        : (ImageContent){ CONTENT_CONSTANT };
}

static Image *image_new(const ImageFormat *format, int fd, GBytes *bytes, GError **error)
{
    g_autoptr(Image) image = g_atomic_rc_box_new0(Image);

    catch_missing_pages();
    image->file = (ImageFile){ .strings = g_string_chunk_new(128),
                               .segments = g_array_new(FALSE, FALSE, sizeof(ImageSegment)),
                               .needed = g_ptr_array_new() };
    image->format = format;
    image->reader = format ? format->open(&image->file, fd, bytes) : NULL;
    if (!image->reader) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "not %s file for %s%s%s",
                    format == &pe_format ? "a valid PE" : "an ELF", arch_native()->name,
                    arch_32bit() ? " or " : "", arch_32bit() ? arch_32bit()->name : "");
        return NULL;
    }
    image->file.facts.format = format->kind;
    g_ptr_array_add(image->file.needed, NULL);
    image->file.facts.needed = (const char *const *)image->file.needed->pdata;
    return g_steal_pointer(&image);
}

Image *image_open(int fd, const ImageOrigin *origin, GError **error)
{
    const ImageFormat *format = format_of_file(fd);
    const int copy =
        format && may_be_overwritten(origin ? origin->path : NULL) ? copy_file(fd) : -1;
    Image *image = image_new(format, copy >= 0 ? copy : fd, NULL, error);

    if (copy >= 0)
        close(copy);
    if (!image)
        return NULL;
    image->copy_size = copy >= 0 ? image->file.size : 0;
    image->head_size = MIN(image->file.size, HEAD_BYTES);
    image->head = g_memdup2(image->file.bytes, image->head_size);
    if (origin)
        image->file.origin =
            (ImageOrigin){ g_strdup(origin->path), g_strdup(origin->root),
                           (const char *const *)g_strdupv((GStrv)origin->debug_dirs) };
    return image;
}

Image *image_open_path(const char *path, const char *const *debug_dirs)
{
    const int fd = regular_file_open(path);
    Image *image = image_open(fd, &(ImageOrigin){ .path = path, .debug_dirs = debug_dirs }, NULL);

    if (fd >= 0)
        close(fd);
    return image;
}

Image *image_new_from_bytes(GBytes *bytes, GError **error)
{
    return image_new(format_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)), -1, bytes,
                     error);
}

Image *image_ref(Image *image)
{
    return g_atomic_rc_box_acquire(image);
}

size_t image_copy_size(const Image *image)
{
    return image->copy_size;
}

bool image_is_copy_of(const Image *image, int fd)
{
    char block[1 << 16];
    size_t offset = 0;
    ssize_t size;

    while ((size = pread(fd, block, sizeof block, (off_t)offset)) > 0 &&
           (size_t)size <= image->copy_size - offset &&
           memcmp(block, image->file.bytes + offset, (size_t)size) == 0)
        offset += (size_t)size;
    return size == 0 && offset && offset == image->copy_size;
}

void image_prepare_release(Image *image, const GArray *addresses)
{
    image->kept = descriptions_new(image, addresses);
}

void image_release(Image *image)
{
    if (image->reader)
        image->format->close(g_steal_pointer(&image->reader));
    image->copy_size = 0;
}

static void image_clear(void *data)
{
    Image *image = data;

    image_release(image);
    g_clear_pointer(&image->kept, descriptions_free);
    g_string_chunk_free(image->file.strings);
    g_array_unref(image->file.segments);
    g_ptr_array_unref(image->file.needed);
    g_strfreev((GStrv)image->file.origin.debug_dirs);
    g_free((char *)image->file.origin.root);
    g_free((char *)image->file.origin.path);
    g_free(image->file.problem);
    g_free(image->head);
}

void image_unref(Image *image)
{
    g_atomic_rc_box_release_full(image, image_clear);
}

const ImageFacts *image_facts(const Image *image)
{
    return &image->file.facts;
}

/* A mapped file that was overwritten would answer with another build's names. */
static bool is_intact(const Image *image)
{
    return image->reader &&
           (!image->head || memcmp(image->head, image->file.bytes, image->head_size) == 0);
}

#define CAN(image, operation) ((image)->format->operation && is_intact(image))

ImageRule image_rule(Image *image, uint64_t address)
{
    return CAN(image, rule) ? image->format->rule(image->reader, address)
                            : (ImageRule){ .rule.kind = RULE_UNKNOWN, .base_register = -1 };
}

UnwindRule image_epilogue_rule(Image *image, uint64_t address)
{
    return CAN(image, epilogue_rule) ? image->format->epilogue_rule(image->reader, address)
                                     : (UnwindRule){ .kind = RULE_UNKNOWN };
}

void image_describe(Image *image, uint64_t address, SourceLevelFunc *func, void *data)
{
    if (image->kept)
        descriptions_describe(image->kept, address, func, data);
    else if (is_intact(image))
        image->format->describe(image->reader, address, func, data);
}

const char *image_problem(const Image *image)
{
    return image->file.problem;
}

bool image_function_start(Image *image, uint64_t address, uint64_t *start)
{
    uint64_t size;

    if (!image->reader)
        return descriptions_function_start(image->kept, address, start);
    return CAN(image, function_start) &&
           image->format->function_start(image->reader, address, start, &size);
}

uint64_t image_function_size(Image *image, uint64_t address)
{
    uint64_t start = 0, size = 0;

    if (CAN(image, function_start))
        image->format->function_start(image->reader, address, &start, &size);
    return start == address ? size : 0;
}

bool image_symbol_at(Image *image, uint64_t address, ImageSymbol *symbol)
{
    return CAN(image, symbol_at) && image->format->symbol_at(image->reader, address, symbol);
}

static bool take_first(const ImageSymbol *symbol, void *first)
{
    *(ImageSymbol *)first = *symbol;
    return false;
}

bool image_find_symbol(Image *image, const char *name, ImageSymbol *symbol)
{
    ImageSymbol first = { NULL };

    image_foreach_named(image, name, take_first, &first);
    if (first.name)
        *symbol = first;
    return first.name;
}

bool image_exports(Image *image, const char *name)
{
    ImageSymbol symbol;

    return image_find_symbol(image, name, &symbol) && symbol.is_exported;
}

void image_foreach_named(Image *image, const char *name, ImageSymbolFunc *func, void *data)
{
    if (CAN(image, foreach_named))
        image->format->foreach_named(image->reader, name, func, data);
}

void image_foreach_symbol(Image *image, ImageSymbolFunc *func, void *data)
{
    if (CAN(image, foreach_symbol))
        image->format->foreach_symbol(image->reader, false, func, data);
}

void image_foreach_known_symbol(Image *image, ImageSymbolFunc *func, void *data)
{
    if (CAN(image, foreach_symbol))
        image->format->foreach_symbol(image->reader, true, func, data);
}

const char *image_forwarder(Image *image, const char *name)
{
    return CAN(image, forwarder) ? image->format->forwarder(image->reader, name) : NULL;
}

bool image_imports(Image *image, const char *name)
{
    return CAN(image, imports) && image->format->imports(image->reader, name);
}

static bool has_string(const char *at, const char *end, const char *start,
                       ImageStringFunc *is_wanted, const void *data)
{
    enum { LONGEST = 128 };

    for (; (at = memmem(at, (size_t)(end - at), start, strlen(start))); at++)
        if (!is_wanted || (memchr(at, 0, (size_t)MIN(end - at, LONGEST)) && is_wanted(at, data)))
            return true;
    return false;
}

bool image_has_text(Image *image, const char *text)
{
    return image_has_string(image, text, NULL, NULL);
}

bool image_has_string(Image *image, const char *start, ImageStringFunc *is_wanted, const void *data)
{
    const ImageFacts *facts = &image->file.facts;
    unsigned read_only = 0;

    for (unsigned i = 0; i < facts->segment_count; i++)
        read_only += !facts->segments[i].writable;
    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];
        const char *bytes = (const char *)image_segment_bytes(image, segment);

        /* Older linkers put the data in one segment with the code. */
        if (bytes && !segment->writable && (!segment->executable || read_only == 1) &&
            has_string(bytes, bytes + segment->file_size, start, is_wanted, data))
            return true;
    }
    return false;
}

void image_import_slots(Image *image, bool (*is_wanted)(const char *name), ImageImports *imports)
{
    if (CAN(image, import_slots))
        image->format->import_slots(image->reader, is_wanted, imports);
}

const char *image_import_at(Image *image, uint64_t address, bool is_slot)
{
    return CAN(image, import_at) ? image->format->import_at(image->reader, address, is_slot) : NULL;
}

const uint8_t *image_segment_bytes(Image *image, const ImageSegment *segment)
{
    const size_t size = image->file.size;

    return is_intact(image) && segment->file_offset <= size &&
                   segment->file_size <= size - segment->file_offset
               ? image->file.bytes + segment->file_offset
               : NULL;
}

Linkage *image_linkage(Image *image)
{
    return is_intact(image) && image->format->linkage ? image->format->linkage(image->reader)
                                                      : NULL;
}

ImageContent image_content_at(Image *image, uint64_t address)
{
    return CAN(image, content_at) ? image->format->content_at(image->reader, address)
                                  : (ImageContent){ CONTENT_UNKNOWN };
}

bool image_points_to_itself(Image *image, uint64_t address)
{
    return CAN(image, points_to_itself) && image->format->points_to_itself(image->reader, address);
}

bool image_takes_address(Image *image, uint64_t address)
{
    return CAN(image, takes_address) && image->format->takes_address(image->reader, address);
}
