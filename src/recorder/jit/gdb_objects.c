#include "recorder/jit/gdb_objects.h"

#include <zlib.h>

#include "recorder/os/procfs.h"

enum {
    MAX_OBJECT_BYTES = 256 << 20,
    /* Section headers, with their addresses, and symbol names come last in an object. */
    FINGERPRINT_BYTES = 4096,
};

/* A struct jit_code_entry. */
typedef struct {
    uint64_t address;
    uint64_t next, previous, file, file_size;
    uint64_t fingerprint; /* malloc gives the next object the same addresses */
} Entry;

typedef struct {
    Module *module;
    uint64_t bias;
    bool is_searched;
    uint64_t head; /* the address of the descriptor's first_entry; 0 if there is none */
} Generator;

struct GdbObject {
    Entry entry;
    uint64_t head;
    Module *owner;
    Image *image; /* or NULL */
    Timestamp checked;
    bool is_gone; /* as of `checked` */
};

struct GdbObjects {
    int memory;
    unsigned word_size;
    CodeMap *map;
    GArray *generators;
    GPtrArray *all;
    GHashTable *by_entry; /* the latest object at each entry's address */
};

static void object_free(void *object)
{
    gdb_object_drop_tables(object);
    g_free(object);
}

GdbObjects *gdb_objects_new(int memory, unsigned word_size, CodeMap *map)
{
    GdbObjects *objects = g_new(GdbObjects, 1);

    *objects = (GdbObjects){ .memory = memory,
                             .word_size = word_size,
                             .map = map,
                             .generators = g_array_new(FALSE, FALSE, sizeof(Generator)),
                             .all = g_ptr_array_new_with_free_func(object_free),
                             .by_entry = g_hash_table_new(g_int64_hash, g_int64_equal) };
    return objects;
}

void gdb_objects_free(GdbObjects *objects)
{
    g_array_unref(objects->generators);
    g_hash_table_unref(objects->by_entry);
    g_ptr_array_unref(objects->all);
    g_free(objects);
}

void gdb_objects_note_load(GdbObjects *objects, Module *module, uint64_t bias)
{
    const Generator generator = { .module = module, .bias = bias };

    if (module->image)
        g_array_append_val(objects->generators, generator);
}

void gdb_objects_note_unload(GdbObjects *objects, const Module *module, uint64_t bias)
{
    for (unsigned i = objects->generators->len; i-- > 0;) {
        const Generator *generator = &g_array_index(objects->generators, Generator, i);

        if (generator->module == module && generator->bias == bias)
            g_array_remove_index(objects->generators, i);
    }
}

/* 0 if it cannot be read. */
static uint64_t read_word(const GdbObjects *objects, uint64_t address)
{
    uint64_t word = 0;
    const size_t size = procfs_read_memory(objects->memory, address, objects->word_size, &word);

    return size == objects->word_size ? word : 0;
}

static bool read_entry(const GdbObjects *objects, uint64_t address, Entry *entry)
{
    const size_t word = objects->word_size, entry_size = 3 * word + sizeof entry->file_size;
    uint8_t bytes[FINGERPRINT_BYTES];

    if (!address || procfs_read_memory(objects->memory, address, entry_size, bytes) != entry_size)
        return false;
    *entry = (Entry){ .address = address };
    memcpy(&entry->next, bytes, word);
    memcpy(&entry->previous, bytes + word, word);
    memcpy(&entry->file, bytes + 2 * word, word);
    memcpy(&entry->file_size, bytes + 3 * word, sizeof entry->file_size);

    const size_t wanted = MIN(entry->file_size, sizeof bytes);
    const size_t size =
        procfs_read_memory(objects->memory, entry->file + entry->file_size - wanted, wanted, bytes);

    entry->fingerprint = crc32_z(0, bytes, size);
    return true;
}

static bool is_same(const Entry *a, const Entry *b)
{
    return a->file == b->file && a->file_size == b->file_size && a->fingerprint == b->fingerprint;
}

static Image *read_image(const GdbObjects *objects, const Entry *entry)
{
    static const char magic[] = { 0x7f, 'E', 'L', 'F' };
    char start[sizeof magic] = { 0 };

    procfs_read_memory(objects->memory, entry->file, sizeof start, start);
    if (entry->file_size > MAX_OBJECT_BYTES || memcmp(start, magic, sizeof magic) != 0)
        return NULL;

    void *copy = g_malloc(entry->file_size);
    g_autoptr(GBytes) bytes = g_bytes_new_take(
        copy, procfs_read_memory(objects->memory, entry->file, entry->file_size, copy));

    return image_new_from_bytes(bytes, NULL);
}

typedef struct {
    CodeMap *map;
    GdbObject *object;
    Timestamp since;
} Registration;

static bool add_function(const ImageSymbol *symbol, void *data)
{
    const Registration *registration = data;
    const Code code = { .start = symbol->address,
                        .end = symbol->address + symbol->size,
                        .since = registration->since,
                        .name = symbol->name,
                        .object = registration->object };
    const Code *alias = code_map_current(registration->map, code.start);

    if (symbol->is_function && code.start < code.end && !(alias && alias->object == code.object))
        code_map_add(registration->map, &code);
    return true;
}

static void add_object(GdbObjects *objects, const Generator *generator, const Entry *entry,
                       Timestamp since)
{
    GdbObject *object = g_new(GdbObject, 1);
    Image *image = read_image(objects, entry);

    *object = (GdbObject){
        .entry = *entry, .head = generator->head, .owner = generator->module, .checked = clock_now()
    };
    g_ptr_array_add(objects->all, object);
    g_hash_table_replace(objects->by_entry, &object->entry.address, object);
    if (image)
        image_foreach_symbol(image, add_function, &(Registration){ objects->map, object, since });
    object->image = image;
}

static bool is_known(const GdbObjects *objects, const Entry *entry)
{
    const GdbObject *object = g_hash_table_lookup(objects->by_entry, &entry->address);

    return object && !object->is_gone && is_same(&object->entry, entry);
}

/* Runtimes add at the head, so the first known entry ends the walk. Checking each back pointer
 * ends a list that loops or has been freed. */
static void read_list(GdbObjects *objects, const Generator *generator, Timestamp since)
{
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(Entry));
    const uint64_t first = read_word(objects, generator->head);
    Entry entry = { .next = first };

    for (uint64_t previous = 0; read_entry(objects, entry.next, &entry); previous = entry.address) {
        if (is_known(objects, &entry) ||
            (previous && (entry.previous != previous || entry.address == first)))
            break;
        g_array_append_val(added, entry);
    }
    for (unsigned i = added->len; i-- > 0;)
        add_object(objects, generator, &g_array_index(added, Entry, i), since);
}

void gdb_objects_read(GdbObjects *objects, Timestamp since)
{
    for (unsigned i = 0; i < objects->generators->len; i++) {
        Generator *generator = &g_array_index(objects->generators, Generator, i);
        ImageSymbol descriptor;

        /* first_entry follows two 32-bit fields and a pointer. */
        if (!generator->is_searched &&
            image_find_symbol(generator->module->image, "__jit_debug_descriptor", &descriptor))
            generator->head = generator->bias + descriptor.address + 8 + objects->word_size;
        generator->is_searched = true;
        if (generator->head)
            read_list(objects, generator, since);
    }
}

static bool is_listed(const GdbObjects *objects, const GdbObject *object)
{
    Entry entry;

    return read_entry(objects, object->entry.address, &entry) && is_same(&entry, &object->entry) &&
           (read_word(objects, object->head) == entry.address ||
            read_word(objects, entry.previous) == entry.address);
}

bool gdb_objects_was_listed(GdbObjects *objects, GdbObject *object, Timestamp time)
{
    if (time > object->checked && !object->is_gone) {
        /* Twice, since a neighbour may be going in or out just now. */
        const bool seemed_listed = is_listed(objects, object);

        object->is_gone = !seemed_listed && !is_listed(objects, object);
        object->checked = clock_now();
    }
    return !object->is_gone || time <= object->checked;
}

Module *gdb_object_owner(const GdbObject *object)
{
    return object->owner;
}

ImageRule gdb_object_rule(GdbObject *object, uint64_t address)
{
    if (!object->image)
        return (ImageRule){ .rule.kind = RULE_UNKNOWN, .base_register = -1 };
    return image_rule(object->image, address);
}

void gdb_object_drop_tables(GdbObject *object)
{
    g_clear_pointer(&object->image, image_unref);
}
