#include "symbols/facts.h"

#include "arch/native.h"
#include "symbols/elf_file.h"

/* The entries of the dynamic section that have one value. */
typedef struct {
    uint64_t values[DT_NUM];
    uint64_t gnu_hash, flags_1;
} Dynamic;

/* Up to `size` bytes at `address`, as far as the file holds them; NULL if it holds none. */
static Elf_Data *read_at(const Facts *facts, Elf *elf, uint64_t address, uint64_t size,
                         Elf_Type type)
{
    for (unsigned i = 0; address && i < facts->segments->len; i++) {
        const ImageSegment *segment = &g_array_index(facts->segments, ImageSegment, i);
        const uint64_t offset = address - segment->address;

        if (offset < segment->file_size)
            return elf_getdata_rawchunk(elf, (int64_t)(segment->file_offset + offset),
                                        MIN(size, segment->file_size - offset), type);
    }
    return NULL;
}

/* A GNU hash table does not state the number of symbols: the last chain ends at the last one. */
static uint64_t count_by_gnu_hash(const Elf_Data *table, unsigned word_size)
{
    enum { BUCKET_COUNT, FIRST_HASHED, BLOOM_WORDS, BLOOM_SHIFT, HEADER_WORDS };
    const uint64_t length = table ? table->d_size / sizeof(uint32_t) : 0;

    if (length < HEADER_WORDS)
        return 0;

    const uint32_t *words = table->d_buf;
    const uint64_t buckets = HEADER_WORDS + (uint64_t)words[BLOOM_WORDS] * word_size / 4;
    const uint64_t chains = buckets + words[BUCKET_COUNT];
    uint64_t last = 0;

    for (uint64_t i = buckets; i < MIN(chains, length); i++)
        last = MAX(last, words[i]);
    if (last < words[FIRST_HASHED])
        return words[FIRST_HASHED];
    for (uint64_t i = chains + last - words[FIRST_HASHED]; i < length && !(words[i] & 1); i++)
        last++;
    return last + 1;
}

static SymbolTable find_dynsym(const Facts *facts, Elf *elf, const Dynamic *dynamic)
{
    const SymbolTable by_section = symbol_table_from_section(elf, SHT_DYNSYM);

    if (by_section.count)
        return by_section;

    const Elf_Data *hash = read_at(facts, elf, dynamic->values[DT_HASH], 8, ELF_T_WORD);
    const uint64_t count =
        hash && hash->d_size == 8
            ? ((const uint32_t *)hash->d_buf)[1]
            : count_by_gnu_hash(read_at(facts, elf, dynamic->gnu_hash, UINT64_MAX, ELF_T_WORD),
                                facts->shown.word_size);
    Elf_Data *entries = read_at(facts, elf, dynamic->values[DT_SYMTAB],
                                gelf_fsize(elf, ELF_T_SYM, count, EV_CURRENT), ELF_T_SYM);
    const Elf_Data *strings =
        read_at(facts, elf, dynamic->values[DT_STRTAB], dynamic->values[DT_STRSZ], ELF_T_BYTE);

    return symbol_table_from_data(elf, entries, strings, true);
}

/* In a copy of a loaded module, the loader has added its bias to these addresses. The bias is a
 * whole number of pages, and linkers start the first of the tables in the first page. */
static void remove_load_bias(Dynamic *dynamic, const ImageFacts *shown)
{
    uint64_t *const addresses[] = { &dynamic->values[DT_SYMTAB], &dynamic->values[DT_STRTAB],
                                    &dynamic->values[DT_HASH], &dynamic->gnu_hash,
                                    &dynamic->values[DT_PLTGOT] };
    uint64_t lowest = UINT64_MAX;

    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++)
        if (*addresses[i])
            lowest = MIN(lowest, *addresses[i]);
    if (lowest < shown->end)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++)
        if (*addresses[i])
            *addresses[i] -= page_floor(lowest - shown->start);
}

static char *keep_string(Facts *facts, uint64_t offset)
{
    return g_string_chunk_insert(facts->strings, symbol_table_string(&facts->dynsym, offset));
}

static void read_dynamic(Facts *facts, Elf *elf, Elf_Data *entries)
{
    Dynamic dynamic = { 0 };
    GElf_Dyn entry;

    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag > 0 && entry.d_tag < DT_NUM)
            dynamic.values[entry.d_tag] = entry.d_un.d_val;
        else if (entry.d_tag == DT_GNU_HASH)
            dynamic.gnu_hash = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_FLAGS_1)
            dynamic.flags_1 = entry.d_un.d_val;
    }
    remove_load_bias(&dynamic, &facts->shown);
    facts->dynsym = find_dynsym(facts, elf, &dynamic);
    facts->plt_got = dynamic.values[DT_PLTGOT];
    facts->shown.nodelete = dynamic.flags_1 & DF_1_NODELETE;
    if (dynamic.values[DT_SONAME])
        facts->shown.soname = keep_string(facts, dynamic.values[DT_SONAME]);
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == DT_NEEDED)
            g_ptr_array_add(facts->needed, keep_string(facts, entry.d_un.d_val));
}

static void add_segment(Facts *facts, ImageSegment segment)
{
    ImageFacts *shown = &facts->shown;

    shown->start = facts->segments->len ? MIN(shown->start, segment.address) : segment.address;
    shown->end = MAX(shown->end, segment.address + segment.size);
    g_array_append_val(facts->segments, segment);
}

/* Returns the dynamic section, or NULL. */
static Elf_Data *read_program_headers(Facts *facts, Elf *elf)
{
    Elf_Data *dynamic = NULL;
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        const int64_t offset = (int64_t)header.p_offset;

        if (header.p_type == PT_LOAD) {
            add_segment(facts, (ImageSegment){ .address = header.p_vaddr,
                                               .size = header.p_memsz,
                                               .file_offset = header.p_offset,
                                               .file_size = header.p_filesz,
                                               .writable = header.p_flags & PF_W,
                                               .executable = header.p_flags & PF_X });
        } else if (header.p_type == PT_DYNAMIC) {
            dynamic = elf_getdata_rawchunk(elf, offset, header.p_filesz, ELF_T_DYN);
        } else if (header.p_type == PT_INTERP) {
            const Elf_Data *path = elf_getdata_rawchunk(elf, offset, header.p_filesz, ELF_T_BYTE);

            if (path && path->d_size)
                facts->shown.interpreter =
                    g_string_chunk_insert_len(facts->strings, path->d_buf, (gssize)path->d_size);
        }
    }
    return dynamic;
}

/* A JIT's object has no segments: it is loaded section by section. */
static void add_placed_sections(Facts *facts, Elf *elf)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    while (elf_file_next_section(elf, &section, &header, NULL))
        if (header.sh_flags & SHF_ALLOC && header.sh_addr && header.sh_size)
            add_segment(facts, (ImageSegment){
                                   .address = header.sh_addr,
                                   .size = header.sh_size,
                                   .file_offset = header.sh_offset,
                                   .file_size = header.sh_type == SHT_NOBITS ? 0 : header.sh_size,
                                   .writable = header.sh_flags & SHF_WRITE,
                                   .executable = header.sh_flags & SHF_EXECINSTR });
}

static uint64_t find_code_end(Elf *elf)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    uint64_t end = 0;

    while (elf_file_next_section(elf, &section, &header, NULL))
        if (header.sh_flags & SHF_EXECINSTR)
            end = MAX(end, header.sh_addr + header.sh_size);
    return end;
}

void facts_init(Facts *facts, Elf *elf)
{
    g_autofree char *build_id = elf_file_build_id(elf);

    *facts = (Facts){ .shown.word_size = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4,
                      .strings = g_string_chunk_new(128),
                      .segments = g_array_new(FALSE, FALSE, sizeof(ImageSegment)),
                      .needed = g_ptr_array_new() };

    Elf_Data *dynamic = read_program_headers(facts, elf);

    if (facts->segments->len == 0)
        add_placed_sections(facts, elf);
    if (dynamic)
        read_dynamic(facts, elf, dynamic);
    g_ptr_array_add(facts->needed, NULL);
    facts->shown.code_end = find_code_end(elf);
    facts->shown.build_id = g_string_chunk_insert(facts->strings, build_id);
    facts->shown.needed = (const char *const *)facts->needed->pdata;
    facts->shown.segments = (const void *)facts->segments->data;
    facts->shown.segment_count = facts->segments->len;
}

void facts_deinit(Facts *facts)
{
    g_string_chunk_free(facts->strings);
    g_array_unref(facts->segments);
    g_ptr_array_unref(facts->needed);
}
