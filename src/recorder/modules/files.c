#include "recorder/modules/files.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/native.h"
#include "symbols/bisect.h"
#include "symbols/regular_file.h"

enum {
    MAX_FROM_MEMORY = 256 << 20,
};

struct Files {
    GStrv debug_dirs;
    ImageCache *cache;
    GHashTable *from_memory; /* a checksum, or the name of a vdso -> Image or NULL */
};

typedef struct {
    pid_t pid;
    int memory;
    const Mapping *mapping;
    const char *path;
    bool with_pe;
} Target;

static void unref_image(void *image)
{
    if (image)
        image_unref(image);
}

Files *files_new(const char *const *debug_dirs)
{
    Files *files = g_new(Files, 1);

    files->debug_dirs = g_strdupv((char **)debug_dirs);
    files->cache = image_cache_new();
    files->from_memory = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, unref_image);
    return files;
}

void files_free(Files *files)
{
    image_cache_free(files->cache);
    g_hash_table_unref(files->from_memory);
    g_strfreev(files->debug_dirs);
    g_free(files);
}

ImageCache *files_cache(Files *files)
{
    return files->cache;
}

char *mapping_plain_path(const Mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    const bool is_deleted = g_str_has_suffix(mapping->path, deleted);

    return g_strndup(mapping->path, strlen(mapping->path) - (is_deleted ? strlen(deleted) : 0));
}

bool memory_has_pe_header(int memory, uint64_t address)
{
    char head[8];

    return address % PE_ALIGNMENT == 0 &&
           image_kind_of(head, procfs_read_memory(memory, address, sizeof head, head)) == IMAGE_PE;
}

const Mapping *mappings_find_pe_header(const GArray *mappings, int memory, uint64_t address)
{
    const Mapping *all = (const Mapping *)mappings->data;

    for (guint i = BISECT(j, 0, mappings->len, all[j].start > address); i-- > 0;)
        if (all[i].inode && !all[i].offset)
            return !all[i].shared && memory_has_pe_header(memory, all[i].start) ? &all[i] : NULL;
    return NULL;
}

static bool is_wanted_kind(const Target *target, ImageKind kind)
{
    return kind == IMAGE_ELF || (kind == IMAGE_PE && target->with_pe);
}

/* Linkers place the headers, build id included, at this distance from the code. */
static bool read_first_page(const Target *target, uint8_t page[MIN_PAGE_BYTES])
{
    const uint64_t start = target->mapping->start - target->mapping->offset;

    return procfs_read_memory(target->memory, start, MIN_PAGE_BYTES, page) == MIN_PAGE_BYTES &&
           is_wanted_kind(target, image_kind_of(page, MIN_PAGE_BYTES));
}

/* A stacked file system may give stat() another inode number than the mapping has. */
static bool starts_alike(const Target *target, int fd)
{
    uint8_t in_memory[MIN_PAGE_BYTES], in_file[MIN_PAGE_BYTES];

    return read_first_page(target, in_memory) &&
           pread(fd, in_file, MIN_PAGE_BYTES, 0) == MIN_PAGE_BYTES &&
           memcmp(in_memory, in_file, MIN_PAGE_BYTES) == 0;
}

static int open_if_mapped(const Target *target, const char *path)
{
    const int fd = regular_file_open(path);
    struct stat status;

    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_ino == target->mapping->inode) ||
        starts_alike(target, fd))
        return fd;
    close(fd);
    errno = ENOENT;
    return -1;
}

/* A file that has no name, or no longer has, may still be open in the host. */
static int open_from_descriptors(const Target *target)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", target->pid);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    struct stat status;
    int fd = -1;

    for (const char *name; fd < 0 && descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        if (stat(path, &status) == 0 && status.st_ino == target->mapping->inode)
            fd = open_if_mapped(target, path);
    }
    return fd;
}

/* `error` gets the cause for the file's own path. */
static int open_mapped(const Target *target, int *error)
{
    g_autofree char *in_its_root = g_strdup_printf("/proc/%d/root%s", target->pid, target->path);
    g_autofree char *privileged = g_strdup_printf("/proc/%d/map_files/%lx-%lx", target->pid,
                                                  target->mapping->start, target->mapping->end);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", target->pid);
    const char *const paths[] = { in_its_root, target->path, privileged, program };

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        const int fd = open_if_mapped(target, paths[i]);

        if (fd >= 0)
            return fd;
        if (paths[i] == target->path)
            *error = errno;
    }
    return open_from_descriptors(target);
}

static Image *image_from_file(Files *files, const Target *target, int fd)
{
    g_autofree char *root = g_strdup_printf("/proc/%d/root", target->pid);

    if (!is_wanted_kind(target, image_kind_of_file(fd)))
        return NULL;
    return image_cache_open(
        files->cache, fd,
        &(ImageOrigin){ target->path, root, (const char *const *)files->debug_dirs });
}

static Image *keep_bytes(Files *files, GBytes *bytes)
{
    g_autofree char *identity = g_compute_checksum_for_bytes(G_CHECKSUM_MD5, bytes);
    Image *image = g_hash_table_lookup(files->from_memory, identity);

    if (!image) {
        image = image_new_from_bytes(bytes, NULL);
        g_hash_table_insert(files->from_memory, g_steal_pointer(&identity), image);
    }
    return image;
}

/* Puts the loaded segments back where they were in the file. */
static Image *image_from_memory(Files *files, const Target *target)
{
    uint8_t page[MIN_PAGE_BYTES];

    if (!read_first_page(target, page))
        return NULL;

    g_autoptr(GBytes) head = g_bytes_new_static(page, sizeof page);
    g_autoptr(Image) headers = image_new_from_bytes(head, NULL);
    GByteArray *file = g_byte_array_new();
    uint64_t bias = 0;
    for (unsigned i = 0; headers && i < image_facts(headers)->segment_count; i++) {
        const ImageSegment *segment = &image_facts(headers)->segments[i];

        if (segment->file_offset < file->len || segment->file_offset > MAX_FROM_MEMORY ||
            segment->file_size > MAX_FROM_MEMORY)
            continue;
        if (!file->len)
            bias = target->mapping->start - target->mapping->offset - segment->address;

        const guint filled = file->len;
        g_byte_array_set_size(file, (guint)(segment->file_offset + segment->file_size));
        memset(file->data + filled, 0, file->len - filled);
        procfs_read_memory(target->memory, bias + segment->address, segment->file_size,
                           file->data + segment->file_offset);
    }

    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(file);
    return keep_bytes(files, bytes);
}

/* All processes of a word size have the same one. Ours serves if the process has gone. */
static Image *vdso_image(Files *files, const Target *target)
{
    const bool is_wide = target->mapping->start > UINT32_MAX;
    const char *identity = is_wide ? "vdso" : "vdso32";
    Image *image = g_hash_table_lookup(files->from_memory, identity);

    if (image)
        return image;

    const size_t size = target->mapping->end - target->mapping->start;
    const int memory = is_wide ? procfs_open_memory(getpid()) : dup(target->memory);
    void *copy = g_malloc(size);
    const uint64_t start = is_wide ? getauxval(AT_SYSINFO_EHDR) : target->mapping->start;
    g_autoptr(GBytes) bytes = g_bytes_new_take(copy, procfs_read_memory(memory, start, size, copy));

    if (memory >= 0)
        close(memory);
    image = image_new_from_bytes(bytes, NULL);
    g_hash_table_insert(files->from_memory, g_strdup(identity), image);
    return image;
}

static MappedFile find_image(Files *files, const Target *target)
{
    if (g_str_equal(target->path, "[vdso]"))
        return (MappedFile){ vdso_image(files, target) };
    /* The loader maps privately; runtimes map their code heaps shared. */
    if (!target->mapping->inode || target->mapping->shared || target->path[0] != '/')
        return (MappedFile){ NULL };

    int error = 0;
    const int fd = open_mapped(target, &error);
    if (fd < 0)
        return (MappedFile){ image_from_memory(files, target), .from_memory = true,
                             .error = error };

    const MappedFile file = { image_from_file(files, target, fd) };
    close(fd);
    return file;
}

/* Segments can share a page of the file, so an executable one is preferred. */
static const ImageSegment *find_segment(const ImageFacts *facts, uint64_t offset)
{
    const ImageSegment *found = NULL;

    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];
        /* A section of a PE file is mapped from its own start, or else copied. */
        const uint64_t first =
            facts->format == IMAGE_PE ? segment->file_offset : page_floor(segment->file_offset);

        if (offset >= first && offset < segment->file_offset + segment->file_size &&
            (!found || segment->executable))
            found = segment;
    }
    return found;
}

MappedFile files_open(Files *files, pid_t pid, int memory, const Mapping *mapping, bool with_pe)
{
    g_autofree char *path = mapping_plain_path(mapping);
    MappedFile file = find_image(files, &(Target){ pid, memory, mapping, path, with_pe });
    const ImageFacts *facts = file.image ? image_facts(file.image) : NULL;
    const ImageSegment *segment = facts ? find_segment(facts, mapping->offset) : NULL;

    if (!segment)
        return (MappedFile){ NULL };
    file.starts_within_segment = mapping->offset > segment->file_offset;
    file.bias = mapping->start - mapping->offset + segment->file_offset - segment->address;
    file.start = page_floor(file.bias + facts->start);
    file.end = page_ceil(file.bias + facts->end);
    return file.start < file.end ? file : (MappedFile){ NULL };
}
