#include "symbols/image.h"

#include <string.h>
#include <unistd.h>

#include "symbols/contents.h"
#include "symbols/debug_file.h"
#include "symbols/debug_info.h"
#include "symbols/descriptions.h"
#include "symbols/elf_file.h"
#include "symbols/facts.h"
#include "symbols/frame_index.h"
#include "symbols/imports.h"
#include "symbols/plt.h"
#include "symbols/relocate.h"
#include "symbols/rules.h"

/* Enough to hold the program headers and the build id. */
enum { HEAD_BYTES = 1024 };

/* libelf is not thread-safe, so rules and names each have a handle of their own. */
typedef struct {
    Elf *elf;
    void *bytes; /* for an image held in memory */
} Handle;

struct Image {
    /* Constant. */
    Facts facts;
    SymbolTable symtab;
    FrameIndex frames;
    char *path, *root;
    GStrv debug_dirs;
    const char *mapped_head;
    GBytes *head;
    size_t copy_size;
    bool is_released;

    /* For image_rule(). */
    Handle for_rules;
    Rules *rules;

    /* For the thread that first calls symbol_index(), and from then on for image_describe(). */
    Handle for_names;
    DebugFile debug_file;
    SymbolTable full_symtab; /* the file's own, or its debug file's */
    SymbolIndex *symbols;
    DebugInfo *debug_info;
    bool looked_for_debug_info;
    Descriptions *kept; /* from image_prepare_release() on */
};

static GQuark image_error(void)
{
    return g_quark_from_static_string("plugprof-image");
}

static void close_handle(Handle *handle)
{
    elf_end(handle->elf);
    g_free(handle->bytes);
}

static const Arch *arch_of(Elf *elf)
{
    GElf_Ehdr header;

    return gelf_getehdr(elf, &header) && header.e_ident[EI_DATA] == ELFDATA2LSB
               ? arch_of_elf(header.e_machine, header.e_ident[EI_CLASS])
               : NULL;
}

static Image *image_new(Handle for_rules, Handle for_names, GError **error)
{
    if (!for_rules.elf || !arch_of(for_names.elf)) {
        g_set_error(error, image_error(), 0, "not an ELF file for %s%s%s", arch_native()->name,
                    arch_32bit() ? " or " : "", arch_32bit() ? arch_32bit()->name : "");
        close_handle(&for_rules);
        close_handle(&for_names);
        return NULL;
    }

    Image *image = g_atomic_rc_box_new0(Image);
    size_t size = 0;

    image->for_rules = for_rules;
    image->for_names = for_names;
    facts_init(&image->facts, for_names.elf);
    image->facts.shown.arch = arch_of(for_names.elf);
    image->symtab = symbol_table_from_section(for_names.elf, SHT_SYMTAB);
    image->frames = frame_index_of(for_names.elf, &image->facts.shown);
    if (!for_names.bytes)
        image->mapped_head = elf_rawfile(for_names.elf, &size);
    image->head = g_bytes_new(image->mapped_head, MIN(size, HEAD_BYTES));
    return image;
}

/* Package managers replace a file by renaming; `cp` in a developer's folder writes into it. */
static bool may_be_overwritten(const char *path)
{
    return !path ||
           !g_regex_match_simple("^(/usr)?/(s?bin|lib(32|64|exec)?)/", path, G_REGEX_RAW, 0);
}

Image *image_open(int fd, const ImageOrigin *origin, GError **error)
{
    const int copy = may_be_overwritten(origin ? origin->path : NULL) ? elf_file_copy(fd) : -1;
    const int source = copy >= 0 ? copy : fd;
    Image *image = image_new((Handle){ .elf = elf_file_map(source) },
                             (Handle){ .elf = elf_file_map(source) }, error);

    if (copy >= 0)
        close(copy);
    if (image && copy >= 0)
        elf_rawfile(image->for_names.elf, &image->copy_size);
    if (image && origin) {
        image->path = g_strdup(origin->path);
        image->root = g_strdup(origin->root);
        image->debug_dirs = g_strdupv((GStrv)origin->debug_dirs);
    }
    return image;
}

Image *image_new_from_bytes(GBytes *bytes, GError **error)
{
    const size_t size = g_bytes_get_size(bytes);
    void *first = g_memdup2(g_bytes_get_data(bytes, NULL), size);

    relocate_object(first, size);

    void *second = g_memdup2(first, size);

    return image_new((Handle){ elf_file_wrap(first, size), first },
                     (Handle){ elf_file_wrap(second, size), second }, error);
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
           memcmp(block, image->mapped_head + offset, (size_t)size) == 0)
        offset += (size_t)size;
    return size == 0 && offset && offset == image->copy_size;
}

void image_prepare_release(Image *image, const GArray *addresses)
{
    image->kept = descriptions_new(image, addresses);
}

void image_release(Image *image)
{
    if (image->is_released)
        return;
    image->is_released = true;
    image->copy_size = 0;
    g_clear_pointer(&image->debug_info, debug_info_free);
    g_clear_pointer(&image->symbols, symbol_index_free);
    g_clear_pointer(&image->rules, rules_free);
    debug_file_close(&image->debug_file);
    close_handle(&image->for_names);
    close_handle(&image->for_rules);
}

static void image_clear(void *data)
{
    Image *image = data;

    image_release(image);
    g_clear_pointer(&image->kept, descriptions_free);
    facts_deinit(&image->facts);
    g_bytes_unref(image->head);
    g_strfreev(image->debug_dirs);
    g_free(image->root);
    g_free(image->path);
}

void image_unref(Image *image)
{
    g_atomic_rc_box_release_full(image, image_clear);
}

const ImageFacts *image_facts(const Image *image)
{
    return &image->facts.shown;
}

/* A mapped file that was overwritten would answer with another build's names. */
static bool is_intact(const Image *image)
{
    size_t size;
    const void *head = g_bytes_get_data(image->head, &size);

    return !image->is_released && (size == 0 || memcmp(head, image->mapped_head, size) == 0);
}

ImageRule image_rule(Image *image, uint64_t address)
{
    if (!is_intact(image))
        return (ImageRule){ .rule.kind = RULE_UNKNOWN, .base_register = -1 };
    if (!image->rules)
        image->rules =
            rules_new(image->for_rules.elf, image->facts.shown.arch, image->frames.count);
    return rules_find(image->rules, address);
}

static ImageOrigin origin_of(const Image *image)
{
    return (ImageOrigin){ .path = image->path,
                          .root = image->root,
                          .debug_dirs = (const char *const *)image->debug_dirs };
}

static const SymbolIndex *symbol_index(Image *image)
{
    if (g_once_init_enter(&image->symbols)) {
        const ImageOrigin origin = origin_of(image);
        SymbolTable symtab = image->symtab;

        if (!elf_file_has_section(image->for_names.elf, ".debug_info"))
            image->debug_file = debug_file_find(image->for_names.elf, &origin);
        if (image->debug_file.elf) {
            const SymbolTable full = symbol_table_from_section(image->debug_file.elf, SHT_SYMTAB);

            if (full.count > symtab.count)
                symtab = full;
        }
        image->full_symtab = symtab;
        g_once_init_leave(&image->symbols, symbol_index_new(&image->facts.dynsym, &symtab));
    }
    return image->symbols;
}

static DebugInfo *debug_info(Image *image)
{
    if (!image->looked_for_debug_info) {
        const ImageOrigin origin = origin_of(image);
        const DebugFile *separate = &image->debug_file;

        image->looked_for_debug_info = true;
        image->debug_info = separate->elf
                                ? debug_info_new(separate->elf, separate->path, &origin)
                                : debug_info_new(image->for_names.elf, image->path, &origin);
    }
    return image->debug_info;
}

static bool describe_stub(Image *image, uint64_t address, SourceLevelFunc *func, void *data)
{
    const char *target = plt_target(image->for_names.elf, &image->facts, image->symbols, address);

    if (!target)
        return false;

    g_autofree char *name = demangle(target);
    g_autofree char *function = g_strconcat(name, "@plt", NULL);

    func(&(SourceLevel){ .function = function }, data);
    return true;
}

/* Assembly code and the toolchain's start files often give their symbols no size. Such a name
 * reaches to the next symbol, but not into another section or another function's unwind table. */
static const char *find_label(Image *image, uint64_t address)
{
    ImageSymbol label;
    CodeSection section;
    uint64_t start, size;

    if (!symbol_index_find_label(image->symbols, address, &label) ||
        !elf_file_code_section_at(image->for_names.elf, address, &section))
        return NULL;
    if (!frame_index_find(&image->frames, address, &start, &size))
        start = section.address;
    return label.address >= start ? label.name : NULL;
}

/* Every stack starts in these. Their lines tell nothing, and are not worth unpacking the C
 * library's debug file for, which would be most of a short run's cost. */
static bool is_start_of_thread(const Image *image, const char *symbol)
{
    return symbol && g_strcmp0(image->facts.shown.soname, "libc.so.6") == 0 &&
           (g_str_has_prefix(symbol, "__libc_start_") || g_str_equal(symbol, "start_thread") ||
            g_str_has_prefix(symbol + strspn(symbol, "_"), "clone"));
}

void image_describe(Image *image, uint64_t address, SourceLevelFunc *func, void *data)
{
    ImageSymbol symbol = { .name = NULL };

    if (image->kept) {
        descriptions_describe(image->kept, address, func, data);
        return;
    }
    if (!is_intact(image))
        return;
    if (!symbol_index_find(symbol_index(image), address, &symbol)) {
        if (describe_stub(image, address, func, data))
            return;
        symbol.name = find_label(image, address);
    }
    if (!is_start_of_thread(image, symbol.name) && debug_info(image) &&
        debug_info_describe(image->debug_info, address, symbol.name, func, data))
        return;
    if (symbol.name)
        source_level_emit((SourceLevel){ 0 }, symbol.name, func, data);
}

bool image_function_start(Image *image, uint64_t address, uint64_t *start)
{
    uint64_t size;

    if (image->is_released)
        return descriptions_function_start(image->kept, address, start);
    return is_intact(image) && frame_index_find(&image->frames, address, start, &size);
}

uint64_t image_function_size(Image *image, uint64_t address)
{
    uint64_t start = 0, size = 0;

    return is_intact(image) && frame_index_find(&image->frames, address, &start, &size) &&
                   start == address
               ? size
               : 0;
}

bool image_symbol_at(Image *image, uint64_t address, ImageSymbol *symbol)
{
    return is_intact(image) && symbol_index_find(symbol_index(image), address, symbol);
}

bool image_find_symbol(Image *image, const char *name, ImageSymbol *symbol)
{
    return is_intact(image) && (symbol_table_find(&image->facts.dynsym, name, symbol) ||
                                symbol_table_find(&image->symtab, name, symbol));
}

static void foreach_symbol(Image *image, const SymbolTable *symtab,
                           bool (*func)(const ImageSymbol *, void *), void *data)
{
    const SymbolTable *const tables[] = { &image->facts.dynsym, symtab };
    GElf_Sym entry;

    for (size_t table = 0; table < G_N_ELEMENTS(tables) && is_intact(image); table++) {
        for (unsigned i = 0; i < tables[table]->count; i++) {
            if (!symbol_table_definition(tables[table], i, &entry))
                continue;

            const ImageSymbol symbol = symbol_table_describe(tables[table], &entry);

            if (!func(&symbol, data))
                return;
        }
    }
}

void image_foreach_symbol(Image *image, bool (*func)(const ImageSymbol *, void *), void *data)
{
    foreach_symbol(image, &image->symtab, func, data);
}

void image_foreach_known_symbol(Image *image, bool (*func)(const ImageSymbol *, void *), void *data)
{
    if (is_intact(image) && symbol_index(image))
        foreach_symbol(image, &image->full_symtab, func, data);
}

bool image_imports(Image *image, const char *name)
{
    return is_intact(image) && symbol_table_imports(&image->facts.dynsym, name);
}

bool image_has_text(Image *image, const char *text)
{
    const ImageFacts *facts = &image->facts.shown;
    unsigned read_only = 0;

    for (unsigned i = 0; i < facts->segment_count; i++)
        read_only += !facts->segments[i].writable;
    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];
        const uint8_t *bytes = image_segment_bytes(image, segment);

        /* Older linkers put the data in one segment with the code. */
        if (bytes && !segment->writable && (!segment->executable || read_only == 1) &&
            memmem(bytes, segment->file_size, text, strlen(text)))
            return true;
    }
    return false;
}

void image_import_slots(Image *image, bool (*is_wanted)(const char *name), ImageImports *imports)
{
    if (is_intact(image))
        imports_find(image->for_rules.elf, &image->facts, is_wanted, imports);
}

const char *image_import_at(Image *image, uint64_t address, bool is_slot)
{
    return is_intact(image) ? plt_import_at(image->for_rules.elf, &image->facts, address, is_slot)
                            : NULL;
}

const uint8_t *image_segment_bytes(Image *image, const ImageSegment *segment)
{
    size_t size = 0;
    const char *file = is_intact(image) ? elf_rawfile(image->for_rules.elf, &size) : NULL;

    return file && segment->file_offset <= size && segment->file_size <= size - segment->file_offset
               ? (const uint8_t *)file + segment->file_offset
               : NULL;
}

ImageContent image_content_at(Image *image, uint64_t address)
{
    return is_intact(image) ? contents_at(image->for_rules.elf, address)
                            : (ImageContent){ CONTENT_UNKNOWN };
}

bool image_points_to_itself(Image *image, uint64_t address)
{
    return is_intact(image) && contents_points_to_itself(image->for_rules.elf, address);
}

bool image_takes_address(Image *image, uint64_t address)
{
    return is_intact(image) &&
           contents_takes_address(image->for_rules.elf, &image->facts.dynsym, address);
}
