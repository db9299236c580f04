#include "symbols/elf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "symbols/elf/elf_file.h"
#include "symbols/regular_file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

typedef struct {
    const ImageOrigin *origin;
    const char *build_id;
    GElf_Word checksum; /* the proof where there is no build id */
    DebugFile found;
} DebugFileSearch;

static bool matches(const DebugFileSearch *search, Elf *elf)
{
    if (*search->build_id) {
        g_autofree char *build_id = elf_file_build_id(elf);

        return g_str_equal(build_id, search->build_id) &&
               (elf_file_has_section(elf, ".symtab") || elf_file_has_section(elf, ".debug_info") ||
                elf_file_has_section(elf, ".debug_str"));
    }

    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);

    return crc32_z(0, (const Bytef *)bytes, size) == search->checksum;
}

static void try_file(DebugFileSearch *search, const char *folder, const char *name)
{
    if (search->found.elf)
        return;

    g_autofree char *path = g_build_filename(folder, name, NULL);
    const int fd = regular_file_open(path);

    if (fd < 0)
        return;

    Elf *elf = elf_file_map(fd);

    close(fd);
    if (elf && matches(search, elf))
        search->found = (DebugFile){ .elf = elf, .path = g_steal_pointer(&path) };
    else
        elf_end(elf);
}

/* In the host's file system, then in ours. */
static void try_host_file(DebugFileSearch *search, const char *folder, const char *name)
{
    if (search->origin->root) {
        g_autofree char *inside = g_build_filename(search->origin->root, folder, NULL);

        try_file(search, inside, name);
    }
    try_file(search, folder, name);
}

static void try_debug_dirs(DebugFileSearch *search, const char *name)
{
    for (const char *const *folder = search->origin->debug_dirs; folder && *folder; folder++)
        try_file(search, *folder, name);
    try_host_file(search, SYSTEM_DEBUG_DIR, name);
}

static void try_build_id(DebugFileSearch *search)
{
    if (strlen(search->build_id) > 2) {
        g_autofree char *name =
            g_strdup_printf(".build-id/%.2s/%s.debug", search->build_id, search->build_id + 2);

        try_debug_dirs(search, name);
    }
}

static void try_link(DebugFileSearch *search, const char *link)
{
    if (search->origin->path) {
        g_autofree char *folder = g_path_get_dirname(search->origin->path);
        g_autofree char *hidden = g_build_filename(folder, ".debug", NULL);
        g_autofree char *mirrored = g_build_filename(folder, link, NULL);

        try_host_file(search, folder, link);
        try_host_file(search, hidden, link);
        try_debug_dirs(search, mirrored);
    }
    try_debug_dirs(search, link);
}

DebugFile debug_file_find(Elf *elf, const ImageOrigin *origin)
{
    g_autofree char *build_id = elf_file_build_id(elf);
    DebugFileSearch search = { .origin = origin, .build_id = build_id };
    const char *link = dwelf_elf_gnu_debuglink(elf, &search.checksum);

    try_build_id(&search);
    if (link)
        try_link(&search, link);
    /* The unstripped original, in a folder that the user named. */
    if (origin->path && *build_id) {
        g_autofree char *name = g_path_get_basename(origin->path);

        try_debug_dirs(&search, name);
    }
    return search.found;
}

DebugFile debug_file_find_shared(Dwarf *dwarf, const char *path, const ImageOrigin *origin)
{
    const char *link;
    const void *id;
    const ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id);

    if (id_size <= 0)
        return (DebugFile){ 0 };

    g_autofree char *build_id = build_id_to_hex(id, id_size);
    DebugFileSearch search = { .origin = origin, .build_id = build_id };

    try_build_id(&search);
    if (g_str_has_prefix(link, SYSTEM_DEBUG_DIR "/")) {
        try_debug_dirs(&search, link + strlen(SYSTEM_DEBUG_DIR "/"));
    } else if (g_path_is_absolute(link)) {
        try_host_file(&search, "/", link);
    } else if (path) {
        /* A file found by build id is often a symbolic link to where the relative name holds. */
        g_autofree char *real = realpath(path, NULL);
        g_autofree char *folder = g_path_get_dirname(real ? real : path);

        try_host_file(&search, folder, link);
    }
    return search.found;
}

void debug_file_close(DebugFile *file)
{
    elf_end(file->elf);
    g_free(file->path);
}
