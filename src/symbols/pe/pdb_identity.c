/* Which PDB belongs to which PE file. LLVM takes any that has the right name. */
#include <unistd.h>

#include "symbols/cursor.h"
#include "symbols/pe/pdb.h"

/* A PDB is a set of streams, each a list of blocks. A directory, which is stored in the same way,
 * has the size of each stream and then the blocks of each. */
typedef struct {
    char magic[32];
    uint32_t block_size, free_map, block_count, directory_size, unused;
    uint32_t directory_list; /* the block that lists the directory's */
} SuperBlock;

typedef struct {
    const uint8_t *bytes;
    SuperBlock super;
} PdbFile;

enum { INFO_STREAM = 1, MODULES_STREAM = 3 };

char *pdb_build_id(const uint8_t guid[PDB_GUID_SIZE], uint32_t age)
{
    /* The first three fields are little-endian numbers. */
    static const uint8_t order[PDB_GUID_SIZE] = { 3, 2, 1,  0,  5,  4,  7,  6,
                                                  8, 9, 10, 11, 12, 13, 14, 15 };
    GString *hex = g_string_new("");

    for (size_t i = 0; i < PDB_GUID_SIZE; i++)
        g_string_append_printf(hex, "%02x", guid[order[i]]);
    g_string_append_printf(hex, "%x", age);
    return g_string_free(hex, FALSE);
}

static Cursor read_block(const PdbFile *pdb, uint32_t block, uint64_t offset)
{
    const uint64_t size = pdb->super.block_size;

    return block && block < pdb->super.block_count && offset < size
               ? (Cursor){ pdb->bytes + block * size + offset, size - offset }
               : (Cursor){ .failed = true };
}

static uint32_t directory_word(const PdbFile *pdb, uint64_t index)
{
    const uint64_t offset = 4 * index, size = pdb->super.block_size;
    Cursor list = read_block(pdb, pdb->super.directory_list, 4 * (offset / size));
    Cursor word = read_block(pdb, cursor_u32(&list), offset % size);

    return offset < pdb->super.directory_size ? cursor_u32(&word) : 0;
}

static uint64_t stream_size(const PdbFile *pdb, unsigned stream)
{
    const uint32_t size = directory_word(pdb, 1 + stream);

    return stream < directory_word(pdb, 0) && size != UINT32_MAX ? size : 0;
}

static Cursor start_of_stream(const PdbFile *pdb, unsigned stream)
{
    uint64_t index = 1 + (uint64_t)directory_word(pdb, 0);

    for (unsigned i = 0; i < stream; i++)
        index += (stream_size(pdb, i) + pdb->super.block_size - 1) / pdb->super.block_size;

    Cursor cursor = read_block(pdb, directory_word(pdb, index), 0);
    cursor.left = MIN(cursor.left, stream_size(pdb, stream));
    return cursor;
}

char *pdb_read_build_id(const uint8_t *bytes, size_t size)
{
    PdbFile pdb = { bytes };

    cursor_copy(&(Cursor){ bytes, size }, sizeof pdb.super, &pdb.super);
    if (!pdb.super.block_size || (uint64_t)pdb.super.block_count * pdb.super.block_size > size)
        return NULL;

    /* Both streams have an age. Tools that add to a PDB raise the first, so the second counts. */
    Cursor info = start_of_stream(&pdb, INFO_STREAM);
    Cursor modules = start_of_stream(&pdb, MODULES_STREAM);
    cursor_take(&info, 12);
    cursor_take(&modules, 8);

    const uint8_t *guid = cursor_take(&info, PDB_GUID_SIZE);
    const uint32_t age = cursor_u32(&modules);
    return info.failed || modules.failed ? NULL : pdb_build_id(guid, age);
}

typedef struct {
    const ImageFile *file;
    Image *found;
    char *refusal; /* of the first file that was there */
} PdbSearch;

static void try_path(PdbSearch *search, const char *path, const char *shown)
{
    if (search->found || access(path, F_OK) != 0)
        return;

    g_autoptr(Image) image = image_open_path(path, NULL);
    const ImageFacts *facts = image ? image_facts(image) : NULL;
    const char *wanted = search->file->facts.build_id;
    const char *name = basename(search->file->origin.path);

    if (facts && facts->format == IMAGE_PDB && g_str_equal(facts->build_id, wanted))
        search->found = g_steal_pointer(&image);
    else if (!search->refusal && facts && facts->format == IMAGE_PDB)
        search->refusal = g_strdup_printf(
            "refused %s: it is of another build than %s, whose functions have only their exported "
            "names. Its id is %s, and not %s. Put the PDB of that build there",
            shown, name, facts->build_id, wanted);
    else if (!search->refusal)
        search->refusal = g_strdup_printf(
            "refused %s: it is damaged, or no PDB of native code, so the functions of %s have only "
            "their exported names. Copy it again",
            shown, name);
}

/* In the host's file system, then in ours. */
static void try_host_path(PdbSearch *search, const char *path)
{
    const char *root = search->file->origin.root;
    g_autofree char *inside = root ? g_build_filename(root, path, NULL) : NULL;

    if (inside)
        try_path(search, inside, path);
    try_path(search, path, path);
}

/* By its name in any case, and as a symbol store keeps it. */
static void try_folder(PdbSearch *search, const char *folder, const char *name)
{
    g_autofree char *id = g_ascii_strup(search->file->facts.build_id, -1);
    g_autofree char *stored = g_build_filename(folder, name, id, name, NULL);
    g_autofree char *plain = g_build_filename(folder, name, NULL);

    try_host_path(search, stored);
    if (!g_file_test(plain, G_FILE_TEST_IS_DIR))
        try_host_path(search, plain);

    g_autoptr(GDir) entries = search->found ? NULL : g_dir_open(folder, 0, NULL);
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        if (g_ascii_strcasecmp(entry, name) == 0 && !g_str_equal(entry, name)) {
            g_autofree char *path = g_build_filename(folder, entry, NULL);

            try_path(search, path, path);
        }
    }
}

Image *pdb_find(ImageFile *file, const char *linked_as)
{
    if (!file->origin.path)
        return NULL;

    g_autofree char *linked = g_strdelimit(g_strdup(linked_as), "\\", '/');
    g_autofree char *folder = g_path_get_dirname(file->origin.path);
    PdbSearch search = { file };

    try_folder(&search, folder, basename(linked));
    for (const char *const *other = file->origin.debug_dirs; other && *other; other++)
        try_folder(&search, *other, basename(linked));
    /* It was linked on Linux, or under Wine, where Z: is the root folder. */
    if (*linked == '/' || g_ascii_strncasecmp(linked, "z:/", 3) == 0)
        try_host_path(&search, strchr(linked, '/'));
    if (!search.found && search.refusal)
        image_file_set_problem(file, "%s", search.refusal);
    g_free(search.refusal);
    return search.found;
}
