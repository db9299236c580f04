#include "recorder/crash/core.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/crash/notes.h"
#include "recorder/crash/segments.h"
#include "recorder/os/pagemap.h"

enum { BATCH_SIZE = 1 << 20, BATCH_PAGES = BATCH_SIZE / MIN_PAGE_BYTES };

typedef struct {
    int file, memory, pagemap;
    uint8_t *batch;
} Copier;

static bool write_at(int file, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written =
            pwrite(file, (const char *)data + done, size - done, (off_t)(offset + done));

        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

/* A page that cannot be read, as past the end of a mapped file, is left as a hole. */
static bool copy_range(const Copier *copier, uint64_t address, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        const size_t got =
            procfs_read_memory(copier->memory, address + done, size - done, copier->batch);

        if (!write_at(copier->file, copier->batch, got, offset + done))
            return false;
        done += got ? got : PAGE_BYTES;
    }
    return true;
}

/* Anonymous pages that were never touched stay holes too: runtimes reserve many gigabytes. */
static bool copy_segment(const Copier *copier, const CoreSegment *segment, uint64_t offset)
{
    const bool is_sparse = !segment->mapping.inode && strcmp(segment->mapping.path, "[vdso]") != 0;

    for (uint64_t done = 0; done < segment->dumped; done += BATCH_SIZE) {
        const uint64_t address = segment->mapping.start + done;
        const size_t count = MIN(segment->dumped - done, BATCH_SIZE) / PAGE_BYTES;
        PagemapEntry pages[BATCH_PAGES];

        if (is_sparse)
            pagemap_read(copier->pagemap, address, count, pages);
        for (size_t first = 0, end = 0; first < count; first = ++end) {
            while (end < count && (!is_sparse || page_is_populated(pages[end])))
                end++;
            if (!copy_range(copier, address + first * PAGE_BYTES, (end - first) * PAGE_BYTES,
                            offset + done + first * PAGE_BYTES))
                return false;
        }
    }
    return true;
}

#define APPEND(bytes, ...) \
    g_byte_array_append(bytes, (const uint8_t *)&(__VA_ARGS__), sizeof(__VA_ARGS__))

/* The file header, and a null section. That holds the count of segments if e_phnum cannot. */
#define APPEND_FILE_HEADER(bytes, BITS, machine, count)                                   \
    do {                                                                                  \
        const bool many = (count) >= PN_XNUM;                                             \
        const Elf##BITS##_Ehdr header = {                                                 \
            .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##BITS, ELFDATA2LSB, \
                         EV_CURRENT },                                                    \
            .e_type = ET_CORE,                                                            \
            .e_machine = (machine),                                                       \
            .e_version = EV_CURRENT,                                                      \
            .e_ehsize = sizeof header,                                                    \
            .e_phoff = sizeof header + sizeof(Elf##BITS##_Shdr),                          \
            .e_phentsize = sizeof(Elf##BITS##_Phdr),                                      \
            .e_phnum = MIN(count, PN_XNUM),                                               \
            .e_shoff = many ? sizeof header : 0,                                          \
            .e_shentsize = many ? sizeof(Elf##BITS##_Shdr) : 0,                           \
            .e_shnum = many,                                                              \
        };                                                                                \
        APPEND(bytes, header);                                                            \
        APPEND(bytes, (Elf##BITS##_Shdr){ .sh_size = 1, .sh_info = (count) });            \
    } while (0)

static void append_segment(GByteArray *headers, unsigned word_size, Elf64_Phdr wide)
{
    if (word_size == 8)
        APPEND(headers, wide);
    else
        APPEND(headers, (Elf32_Phdr){ wide.p_type, wide.p_offset, wide.p_vaddr, 0, wide.p_filesz,
                                      wide.p_memsz, wide.p_flags, wide.p_align });
}

static Elf64_Phdr load_segment(const CoreSegment *segment, uint64_t offset)
{
    const int protection = segment->mapping.protection;

    return (Elf64_Phdr){
        .p_type = PT_LOAD,
        .p_flags = (protection & PROT_READ ? PF_R : 0) | (protection & PROT_WRITE ? PF_W : 0) |
                   (protection & PROT_EXEC ? PF_X : 0),
        .p_offset = offset,
        .p_vaddr = segment->mapping.start,
        .p_filesz = segment->dumped,
        .p_memsz = segment->mapping.end - segment->mapping.start,
        .p_align = PAGE_BYTES,
    };
}

/* Headers, notes, then the segments, each on a page boundary. False with errno set. */
static bool write_contents(const Copier *copier, const CoreSubject *subject, const GArray *segments)
{
    g_autoptr(GByteArray) headers = g_byte_array_new();
    g_autoptr(GByteArray) notes = core_notes(subject, segments);
    const guint count = segments->len + 1;

    if (subject->arch->word_size == 8)
        APPEND_FILE_HEADER(headers, 64, subject->arch->elf_machine, count);
    else
        APPEND_FILE_HEADER(headers, 32, subject->arch->elf_machine, count);

    const uint64_t notes_offset = headers->len + count * sizeof(Elf64_Phdr);
    append_segment(
        headers, subject->arch->word_size,
        (Elf64_Phdr){ PT_NOTE, .p_offset = notes_offset, .p_filesz = notes->len, .p_align = 4 });

    uint64_t offset = page_ceil(notes_offset + notes->len);
    for (guint i = 0; i < segments->len; i++) {
        const CoreSegment *segment = &g_array_index(segments, CoreSegment, i);

        append_segment(headers, subject->arch->word_size, load_segment(segment, offset));
        if (!copy_segment(copier, segment, offset))
            return false;
        offset += segment->dumped;
    }
    return write_at(copier->file, headers->data, headers->len, 0) &&
           write_at(copier->file, notes->data, notes->len, notes_offset) &&
           ftruncate(copier->file, (off_t)offset) == 0;
}

/* Returns 0 or an errno value. */
static int write_file(Copier *copier, const CoreSubject *subject, const GArray *segments,
                      const char *path)
{
    g_autofree char *partial = g_strconcat(path, ".XXXXXX", NULL);

    copier->file = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0600);
    if (copier->file < 0)
        return errno;

    int cause = write_contents(copier, subject, segments) ? 0 : errno;
    if (close(copier->file) != 0 && !cause)
        cause = errno;
    if (!cause && rename(partial, path) != 0)
        cause = errno;
    if (cause)
        unlink(partial);
    return cause;
}

bool core_write(const CoreSubject *subject, const char *path, GError **error)
{
    const pid_t victim = g_array_index(subject->tids, pid_t, 0);
    g_autoptr(GArray) segments = core_segments(victim);
    const int memory = segments ? procfs_open_memory(victim) : -1;

    if (memory < 0) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_ACCES,
                    "no crash dump was written: process %d has made its memory unreadable; run "
                    "plugprof as root",
                    subject->pid);
        return false;
    }

    g_autofree uint8_t *batch = g_malloc(BATCH_SIZE);
    Copier copier = { -1, memory, pagemap_open(victim), batch };
    const int cause = write_file(&copier, subject, segments, path);

    close(memory);
    if (copier.pagemap >= 0)
        close(copier.pagemap);
    if (cause)
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause),
                    "no crash dump was written to '%s': %s; give --crash-dump a place with room "
                    "for the host's memory",
                    path, g_strerror(cause));
    return !cause;
}
