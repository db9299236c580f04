/* Names, lines and inlined functions from a PDB, which llvm-symbolizer reads. A damaged file can
 * then crash only that. */
#include "symbols/pe/pdb.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/names.h"
#include "symbols/tool.h"

#define SYMBOLIZER "llvm-symbolizer"
#define UNKNOWN "??"

typedef struct {
    ImageFile *file;
    GBytes *contents;
    int fd; /* -1 for a file that is held in memory */
    bool has_tried_tool;
    Tool *tool;
} PdbReader;

static void close_reader(void *data)
{
    PdbReader *reader = data;

    g_clear_pointer(&reader->tool, tool_free);
    if (reader->fd >= 0)
        close(reader->fd);
    g_bytes_unref(reader->contents);
    g_free(reader);
}

static void *open_reader(ImageFile *file, int fd, GBytes *bytes)
{
    g_autoptr(GBytes) contents = image_file_load(file, fd, bytes);
    g_autofree char *build_id = pdb_read_build_id(file->bytes, file->size);

    if (!build_id)
        return NULL;
    file->facts.build_id = g_string_chunk_insert(file->strings, build_id);
    return g_memdup2(&(PdbReader){ file, g_steal_pointer(&contents),
                                   fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) },
                     sizeof(PdbReader));
}

static void put(uint8_t *bytes, size_t offset, uint32_t value)
{
    memcpy(bytes + offset, &value, sizeof value);
}

/* The tool reads a PDB only by way of a PE file that names it. This is the least such file, and its
 * base is 0. Returns a descriptor, or -1. */
static int open_stand_in(const char *pdb_path)
{
    enum {
        FILE_HEADER = 0x40,
        OPTIONAL_HEADER = FILE_HEADER + 24,
        DIRECTORIES = OPTIONAL_HEADER + 112,
        SECTION_HEADER = DIRECTORIES + 16 * 8,
        SECTION = 0x200, /* its address and offset; it has the debug directory, then the record */
        DIRECTORY_SIZE = 28,
        RECORD = SECTION + DIRECTORY_SIZE,
        PATH = RECORD + 24,
        SIZE = 0x400,
    };
    uint8_t bytes[SIZE] = "MZ";
    const int fd = memfd_create("plugprof-pdb", MFD_CLOEXEC);

    put(bytes, 0x3c, FILE_HEADER);
    put(bytes, FILE_HEADER, 'P' | 'E' << 8);
    put(bytes, FILE_HEADER + 4, 0x8664 | 1 << 16); /* the machine, and one section */
    put(bytes, FILE_HEADER + 20, SECTION_HEADER - OPTIONAL_HEADER);
    put(bytes, OPTIONAL_HEADER, 0x20b); /* 64 bit */
    put(bytes, DIRECTORIES - 4, 16);
    put(bytes, DIRECTORIES + 6 * 8, SECTION);
    put(bytes, DIRECTORIES + 6 * 8 + 4, DIRECTORY_SIZE);
    for (size_t field = 8; field <= 20; field += 4) /* both sizes and both places */
        put(bytes, SECTION_HEADER + field, SECTION);
    put(bytes, SECTION + 12, 2); /* CodeView */
    put(bytes, SECTION + 16, SIZE - RECORD);
    put(bytes, SECTION + 20, RECORD);
    put(bytes, SECTION + 24, RECORD);
    g_strlcpy((char *)bytes + RECORD, "RSDS", SIZE - RECORD);
    g_strlcpy((char *)bytes + PATH, pdb_path, SIZE - PATH);
    if (fd >= 0 && write(fd, bytes, SIZE) != SIZE) {
        close(fd);
        return -1;
    }
    return fd;
}

static const char *name_of(const PdbReader *reader)
{
    return basename(reader->file->origin.path ?: "a PDB");
}

static void start_tool(PdbReader *reader)
{
    g_autofree char *pdb_path = g_strdup_printf("/proc/self/fd/%d", reader->fd);
    const int kept[] = { reader->fd, open_stand_in(pdb_path) };
    g_autofree char *object = g_strdup_printf("--obj=/proc/self/fd/%d", kept[1]);
    const char *const argv[] = { SYMBOLIZER, object, "--inlines", "--no-demangle", NULL };

    reader->has_tried_tool = true;
    if (kept[1] >= 0) {
        reader->tool = tool_start(argv, kept, G_N_ELEMENTS(kept));
        close(kept[1]);
    }
    if (!reader->tool)
        image_file_set_problem(reader->file,
                               "no PDB was read, since " SYMBOLIZER " could not be run, so their "
                               "functions have only their exported names. " TOOL_REMEDY);
}

/* A line with a function and one with its place, for each level. An empty line ends them. NULL if
 * the tool has failed. */
static GPtrArray *ask(PdbReader *reader, uint64_t address)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

    tool_write(reader->tool, "0x%" G_GINT64_MODIFIER "x\n", address);
    for (;;) {
        g_autofree char *line = tool_read_line(reader->tool);

        if (!line || g_str_has_prefix(line, "LLVMSymbolizer: "))
            return NULL;
        if (!*line && lines->len && lines->len % 2 == 0)
            return g_steal_pointer(&lines);
        g_ptr_array_add(lines, g_steal_pointer(&line));
    }
}

/* Cuts "FILE:LINE:COLUMN" down to the file. A file from Windows gets slashes, so that its name can
 * be told from its folder. */
static SourceLevel parse_place(char *place)
{
    unsigned line = 0;

    for (unsigned i = 0; i < 2; i++) {
        char *colon = strrchr(place, ':');

        if (!colon)
            return (SourceLevel){ 0 };
        line = (unsigned)strtoul(colon + 1, NULL, 10);
        *colon = '\0';
    }
    return (SourceLevel){ .file = *place && !g_str_equal(place, UNKNOWN)
                                      ? g_strdelimit(place, "\\", '/')
                                      : NULL,
                          .line = line };
}

static void describe(void *reader_data, uint64_t address, SourceLevelFunc *func, void *data)
{
    PdbReader *reader = reader_data;

    if (!reader->has_tried_tool && reader->fd >= 0)
        start_tool(reader);
    if (!reader->tool)
        return;

    g_autoptr(GPtrArray) lines = ask(reader, address);
    if (!lines) {
        g_clear_pointer(&reader->tool, tool_free);
        image_file_set_problem(reader->file,
                               SYMBOLIZER " could not read %s, so its functions have only their "
                                          "exported names. If the file is damaged, copy it again",
                               name_of(reader));
    }
    for (guint i = 0; lines && i < lines->len; i += 2) {
        const char *function = lines->pdata[i];
        const SourceLevel level = parse_place(lines->pdata[i + 1]);

        if (*function && !g_str_equal(function, UNKNOWN))
            source_level_emit(level, function, func, data);
        else if (level.file && i + 2 == lines->len)
            func(&level, data);
    }
}

const ImageFormat pdb_format = {
    .kind = IMAGE_PDB,
    .magic = "Microsoft C/C++ MSF 7.00\r\n",
    .open = open_reader,
    .close = close_reader,
    .describe = describe,
};
