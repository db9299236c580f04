/* Reads the tables that the dynamic section names, as the loader does. */
#include "symbols/linkage.h"

#include <string.h>

#include "symbols/elf/reader.h"

/* A part of the file. What is read past its end is 0. */
typedef struct {
    const uint8_t *bytes;
    uint64_t size;
} Bytes;

typedef enum { TABLE_REL, TABLE_RELA, TABLE_PLT, TABLE_RELR, TABLE_COUNT } RelocationTableKind;

typedef struct {
    uint64_t address, size;
    uint64_t relative_count; /* these come first, and name no symbol */
    bool has_addends;
} RelocationTable;

struct Linkage {
    const ElfReader *reader;
    Bytes gnu_hash, sysv_hash, symbol_versions;
    GPtrArray *version_names; /* by index */
    RelocationTable tables[TABLE_COUNT];
    bool is_symbolic, is_program;
    GArray *references; /* or NULL until they are asked for */
    GHashTable *copies; /* with those: the addresses of a program's copies of variables */
};

enum { VERSION_HIDDEN = 0x8000, FIRST_NAMED_VERSION = 2, DYNAMIC_RELRSZ = 35, DYNAMIC_RELR = 36 };

static const ImageSegment *segment_at(const ImageFile *file, uint64_t address)
{
    for (unsigned i = 0; i < file->facts.segment_count; i++)
        if (address - file->facts.segments[i].address < file->facts.segments[i].file_size)
            return &file->facts.segments[i];
    return NULL;
}

/* From `address` to the end of its segment. */
static Bytes bytes_at(const ImageFile *file, uint64_t address)
{
    const ImageSegment *segment = segment_at(file, address);

    if (!segment || segment->file_offset > file->size ||
        segment->file_size > file->size - segment->file_offset)
        return (Bytes){ NULL };

    const uint64_t offset = address - segment->address;
    return (Bytes){ file->bytes + segment->file_offset + offset, segment->file_size - offset };
}

static inline uint64_t number_at(Bytes part, uint64_t offset, unsigned size)
{
    uint64_t number = 0;

    if (offset < part.size && size <= part.size - offset)
        memcpy(&number, part.bytes + offset, size);
    return number;
}

#define MEMBER_AT(part, offset, Type, member) \
    number_at(part, (offset) + offsetof(Type, member), sizeof((Type *)0)->member)

static uint32_t word_at(Bytes part, uint64_t index)
{
    return (uint32_t)number_at(part, index * sizeof(uint32_t), sizeof(uint32_t));
}

static void name_version(Linkage *linkage, uint64_t index, uint64_t string)
{
    GPtrArray *names = linkage->version_names;

    index %= VERSION_HIDDEN;
    if (index < FIRST_NAMED_VERSION)
        return;
    g_ptr_array_set_size(names, (int)MAX(names->len, index + 1));
    names->pdata[index] = (char *)symbol_table_string(&linkage->reader->dynsym, string);
}

/* These records have one layout for both word sizes. */
static void read_defined_versions(Linkage *linkage, Bytes part)
{
    for (uint64_t at = 0, step = 1; step && at < part.size; at += step) {
        const uint64_t name = at + MEMBER_AT(part, at, GElf_Verdef, vd_aux);

        name_version(linkage, MEMBER_AT(part, at, GElf_Verdef, vd_ndx),
                     MEMBER_AT(part, name, GElf_Verdaux, vda_name));
        step = MEMBER_AT(part, at, GElf_Verdef, vd_next);
    }
}

static void read_needed_versions(Linkage *linkage, Bytes part)
{
    unsigned room = VERSION_HIDDEN;

    for (uint64_t file = 0, step = 1; step && file < part.size; file += step) {
        uint64_t at = file + MEMBER_AT(part, file, GElf_Verneed, vn_aux);

        for (step = 1; step && room; at += step, room--) {
            name_version(linkage, MEMBER_AT(part, at, GElf_Vernaux, vna_other),
                         MEMBER_AT(part, at, GElf_Vernaux, vna_name));
            step = MEMBER_AT(part, at, GElf_Vernaux, vna_next);
        }
        step = MEMBER_AT(part, file, GElf_Verneed, vn_next);
    }
}

static uint64_t dynamic_value(const ImageFile *file, Bytes dynamic, uint64_t wanted)
{
    const unsigned word = file->facts.word_size;

    for (uint64_t at = 0, tag; (tag = number_at(dynamic, at, word)) != DT_NULL; at += 2ULL * word)
        if (tag == wanted)
            return number_at(dynamic, at + word, word);
    return 0;
}

static Bytes dynamic_table(const ImageFile *file, Bytes dynamic, uint64_t tag)
{
    const uint64_t address = dynamic_value(file, dynamic, tag);

    return address ? bytes_at(file, address) : (Bytes){ NULL };
}

static Bytes find_dynamic(const ElfReader *reader)
{
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(reader->for_rules, i, &header); i++)
        if (header.p_type == PT_DYNAMIC)
            return bytes_at(reader->file, header.p_vaddr);
    return (Bytes){ NULL };
}

static Linkage *linkage_new(const ElfReader *reader)
{
    const ImageFile *file = reader->file;
    const Bytes dynamic = find_dynamic(reader);
    Linkage *linkage = g_new(Linkage, 1);

#define VALUE(tag) dynamic_value(file, dynamic, tag)
    *linkage = (Linkage){
        .reader = reader,
        .gnu_hash = dynamic_table(file, dynamic, DT_GNU_HASH),
        .sysv_hash = dynamic_table(file, dynamic, DT_HASH),
        .symbol_versions = dynamic_table(file, dynamic, DT_VERSYM),
        .version_names = g_ptr_array_new(),
        .tables = { [TABLE_REL] = { VALUE(DT_REL), VALUE(DT_RELSZ), VALUE(DT_RELCOUNT) },
                    [TABLE_RELA] = { VALUE(DT_RELA), VALUE(DT_RELASZ), VALUE(DT_RELACOUNT), true },
                    [TABLE_PLT] = { VALUE(DT_JMPREL), VALUE(DT_PLTRELSZ),
                                    .has_addends = VALUE(DT_PLTREL) == DT_RELA },
                    [TABLE_RELR] = { VALUE(DYNAMIC_RELR), VALUE(DYNAMIC_RELRSZ) } },
        .is_symbolic = VALUE(DT_FLAGS) & DF_SYMBOLIC,
        .is_program = file->facts.interpreter && !file->facts.soname,
    };
#undef VALUE
    read_defined_versions(linkage, dynamic_table(file, dynamic, DT_VERDEF));
    read_needed_versions(linkage, dynamic_table(file, dynamic, DT_VERNEED));
    return linkage;
}

Linkage *linkage_of(void *data)
{
    ElfReader *reader = data;

    if (!reader->linkage)
        reader->linkage = linkage_new(reader);
    return reader->linkage;
}

void linkage_free(Linkage *linkage)
{
    g_ptr_array_unref(linkage->version_names);
    g_clear_pointer(&linkage->references, g_array_unref);
    g_clear_pointer(&linkage->copies, g_hash_table_unref);
    g_free(linkage);
}

static unsigned version_index(const Linkage *linkage, uint32_t symbol)
{
    return (unsigned)number_at(linkage->symbol_versions, symbol * sizeof(GElf_Versym),
                               sizeof(GElf_Versym));
}

static const char *version_name(const Linkage *linkage, uint32_t symbol)
{
    const unsigned index = version_index(linkage, symbol) % VERSION_HIDDEN;

    return index < linkage->version_names->len ? linkage->version_names->pdata[index] : NULL;
}

static bool get_symbol(const Linkage *linkage, uint32_t index, GElf_Sym *entry)
{
    const SymbolTable *table = &linkage->reader->dynsym;

    return index < table->count && gelf_getsym(table->entries, (int)index, entry) &&
           entry->st_name && GELF_ST_BIND(entry->st_info) != STB_LOCAL;
}

static const char *name_of(const Linkage *linkage, const GElf_Sym *entry)
{
    return symbol_table_string(&linkage->reader->dynsym, entry->st_name);
}

/* Labels of the linker, such as _end, have no type. */
static bool is_definition(const GElf_Sym *entry)
{
    return entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS &&
           GELF_ST_TYPE(entry->st_info) != STT_NOTYPE;
}

static LinkDefinition describe(const Linkage *linkage, uint32_t index, const GElf_Sym *entry)
{
    const ImageFile *file = linkage->reader->file;
    const unsigned type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
    const ImageSegment *segment = type == STT_OBJECT ? segment_at(file, entry->st_value) : NULL;
    const Bytes constant =
        segment && !segment->writable ? bytes_at(file, entry->st_value) : (Bytes){ NULL };

    return (LinkDefinition){ .address = entry->st_value,
                             .size = entry->st_size,
                             .version = version_name(linkage, index),
                             .constant = constant.size >= entry->st_size ? constant.bytes : NULL,
                             .is_function = type == STT_FUNC || type == STT_GNU_IFUNC,
                             .is_thread_local = type == STT_TLS,
                             .is_weak = binding == STB_WEAK,
                             .is_unique = binding == STB_GNU_UNIQUE };
}

static void add_reference(Linkage *linkage, uint32_t index, uint64_t slot, bool may_be_lazy)
{
    GElf_Sym entry;

    if (!get_symbol(linkage, index, &entry) || GELF_ST_VISIBILITY(entry.st_other) != STV_DEFAULT)
        return;

    const bool is_defined = entry.st_shndx != SHN_UNDEF;
    if (is_defined && linkage->is_program && slot == entry.st_value) {
        g_hash_table_add(linkage->copies, (void *)slot);
        return;
    }
    if (is_defined && (!is_definition(&entry) || linkage->is_symbolic))
        return;

    const char *name = name_of(linkage, &entry);
    LinkReference reference = { { name, version_name(linkage, index),
                                  (uint32_t)elf_gnu_hash(name) },
                                slot,
                                may_be_lazy,
                                is_defined };
    if (is_defined)
        reference.own = describe(linkage, index, &entry);
    g_array_append_val(linkage->references, reference);
}

/* `seen` has an element for each symbol. */
static void add_references(Linkage *linkage, RelocationTableKind kind, bool *seen)
{
    const ImageFile *file = linkage->reader->file;
    const RelocationTable *table = &linkage->tables[kind];
    const Bytes part = bytes_at(file, table->address);
    const unsigned word = file->facts.word_size;
    const uint64_t entry_size = (uint64_t)word * (table->has_addends ? 3 : 2);

    for (uint64_t i = table->relative_count; i < MIN(table->size, part.size) / entry_size; i++) {
        const uint64_t info = number_at(part, i * entry_size + word, word);
        const uint64_t index = word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);

        /* Only one of a program's relocations for a variable makes the copy. */
        if (index >= linkage->reader->dynsym.count || (seen[index] && !linkage->is_program))
            continue;
        seen[index] = true;
        add_reference(linkage, (uint32_t)index, number_at(part, i * entry_size, word),
                      kind == TABLE_PLT);
    }
}

static int by_slot(const void *a, const void *b)
{
    const LinkReference *one = a, *other = b;

    return (one->slot > other->slot) - (one->slot < other->slot);
}

const GArray *linkage_references(Linkage *linkage)
{
    if (linkage->references)
        return linkage->references;

    g_autofree bool *seen = g_new0(bool, linkage->reader->dynsym.count + 1);
    linkage->references = g_array_new(false, false, sizeof(LinkReference));
    linkage->copies = g_hash_table_new(NULL, NULL);
    for (RelocationTableKind kind = TABLE_REL; kind <= TABLE_PLT; kind++)
        add_references(linkage, kind, seen);
    g_array_sort(linkage->references, by_slot);
    return linkage->references;
}

static bool has_version(const Linkage *linkage, uint32_t symbol, const char *wanted)
{
    const unsigned index = version_index(linkage, symbol);
    const char *version = version_name(linkage, symbol);

    if (wanted && version)
        return strcmp(wanted, version) == 0;
    /* A reference from before there were versions takes the oldest, or else the default. */
    return !(index & VERSION_HIDDEN) || (!wanted && index % VERSION_HIDDEN == FIRST_NAMED_VERSION);
}

static bool take_symbol(Linkage *linkage, uint32_t index, const LinkName *name,
                        LinkDefinition *found)
{
    GElf_Sym entry;

    if (!get_symbol(linkage, index, &entry) || !is_definition(&entry) ||
        strcmp(name_of(linkage, &entry), name->name) != 0 ||
        !has_version(linkage, index, name->version))
        return false;
    if (linkage->is_program && GELF_ST_TYPE(entry.st_info) == STT_OBJECT) {
        (void)linkage_references(linkage);
        if (g_hash_table_contains(linkage->copies, (void *)entry.st_value))
            return false;
    }
    *found = describe(linkage, index, &entry);
    return true;
}

static bool find_by_gnu_hash(Linkage *linkage, const LinkName *name, LinkDefinition *found)
{
    enum { BUCKET_COUNT, FIRST_HASHED, BLOOM_WORDS, BLOOM_SHIFT, HEADER_WORDS };
    const Bytes table = linkage->gnu_hash;
    const uint32_t bucket_count = word_at(table, BUCKET_COUNT);
    const uint64_t buckets = HEADER_WORDS + (uint64_t)word_at(table, BLOOM_WORDS) *
                                                linkage->reader->file->facts.word_size / 4;
    const uint64_t chains = buckets + bucket_count - word_at(table, FIRST_HASHED);
    uint32_t index = bucket_count ? word_at(table, buckets + name->hash % bucket_count) : 0;

    for (; index && index < linkage->reader->dynsym.count; index++) {
        const uint32_t hash = word_at(table, chains + index);

        if ((hash | 1) == (name->hash | 1) && take_symbol(linkage, index, name, found))
            return true;
        if (hash & 1)
            break;
    }
    return false;
}

static bool find_by_sysv_hash(Linkage *linkage, const LinkName *name, LinkDefinition *found)
{
    enum { BUCKET_COUNT, CHAIN_COUNT, HEADER_WORDS };
    const Bytes table = linkage->sysv_hash;
    const uint64_t bucket_count = word_at(table, BUCKET_COUNT);
    uint32_t index =
        bucket_count ? word_at(table, HEADER_WORDS + elf_hash(name->name) % bucket_count) : 0;

    for (unsigned steps = linkage->reader->dynsym.count; index && steps; steps--) {
        if (take_symbol(linkage, index, name, found))
            return true;
        index = word_at(table, HEADER_WORDS + bucket_count + index);
    }
    return false;
}

bool linkage_find(Linkage *linkage, const LinkName *name, LinkDefinition *found)
{
    return linkage->gnu_hash.size ? find_by_gnu_hash(linkage, name, found)
                                  : find_by_sysv_hash(linkage, name, found);
}

void linkage_add_hashes(const Linkage *linkage, GHashTable *hashes)
{
    GElf_Sym entry;

    for (uint32_t i = 0; i < linkage->reader->dynsym.count; i++)
        if (get_symbol(linkage, i, &entry) && is_definition(&entry))
            g_hash_table_add(hashes,
                             GUINT_TO_POINTER((uint32_t)elf_gnu_hash(name_of(linkage, &entry))));
}

bool linkage_has_relocations_at(const Linkage *linkage, uint64_t address)
{
    for (const RelocationTable *table = linkage->tables; table < linkage->tables + TABLE_COUNT;
         table++)
        if (table->size && address - table->address <= table->size)
            return true;
    return false;
}
