/* What the loader would learn from a file. It needs program headers alone. */
#include "arch/native.h"
#include "symbols/elf/reader.h"

/* The entries of the dynamic section that have one value. */
typedef struct {
    uint64_t values[DT_NUM];
    uint64_t gnu_hash, flags_1;
} Dynamic;

/* Up to `size` bytes at `address`, as far as the file holds them; NULL if it holds none. */
static Elf_Data *read_at(const ImageFacts *facts, Elf *elf, uint64_t address, uint64_t size,
                         Elf_Type type)
{
    for (unsigned i = 0; address && i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];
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

static SymbolTable find_dynsym(const ImageFacts *facts, Elf *elf, const Dynamic *dynamic)
{
    const SymbolTable by_section = symbol_table_from_section(elf, SHT_DYNSYM);

    if (by_section.count)
        return by_section;

    const Elf_Data *hash = read_at(facts, elf, dynamic->values[DT_HASH], 8, ELF_T_WORD);
    const uint64_t count =
        hash && hash->d_size == 8
            ? ((const uint32_t *)hash->d_buf)[1]
            : count_by_gnu_hash(read_at(facts, elf, dynamic->gnu_hash, UINT64_MAX, ELF_T_WORD),
                                facts->word_size);
    Elf_Data *entries = read_at(facts, elf, dynamic->values[DT_SYMTAB],
                                gelf_fsize(elf, ELF_T_SYM, count, EV_CURRENT), ELF_T_SYM);
    const Elf_Data *strings =
        read_at(facts, elf, dynamic->values[DT_STRTAB], dynamic->values[DT_STRSZ], ELF_T_BYTE);

    return symbol_table_from_data(elf, entries, strings, true);
}

/* In a copy of a loaded module, the loader has added its bias to these addresses. The bias is a
 * whole number of pages, and linkers start the first of the tables in the first page. */
static void remove_load_bias(Dynamic *dynamic, const ImageFacts *facts)
{
    uint64_t *const addresses[] = { &dynamic->values[DT_SYMTAB], &dynamic->values[DT_STRTAB],
                                    &dynamic->values[DT_HASH], &dynamic->gnu_hash,
                                    &dynamic->values[DT_PLTGOT] };
    uint64_t lowest = UINT64_MAX;

    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++)
        if (*addresses[i])
            lowest = MIN(lowest, *addresses[i]);
    if (lowest < facts->end)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++)
        if (*addresses[i])
            *addresses[i] -= page_floor(lowest - facts->start);
}

static char *keep_string(ElfReader *reader, uint64_t offset)
{
    return g_string_chunk_insert(reader->file->strings,
                                 symbol_table_string(&reader->dynsym, offset));
}

static void read_dynamic(ElfReader *reader, Elf_Data *entries)
{
    ImageFacts *facts = &reader->file->facts;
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
    remove_load_bias(&dynamic, facts);
    reader->dynsym = find_dynsym(facts, reader->for_names, &dynamic);
    reader->plt_got = dynamic.values[DT_PLTGOT];
    facts->nodelete = dynamic.flags_1 & DF_1_NODELETE;
    if (dynamic.values[DT_SONAME])
        facts->soname = keep_string(reader, dynamic.values[DT_SONAME]);
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == DT_NEEDED)
            g_ptr_array_add(reader->file->needed, keep_string(reader, entry.d_un.d_val));
}

/* Returns the dynamic section, or NULL. */
static Elf_Data *read_program_headers(ImageFile *file, Elf *elf)
{
    Elf_Data *dynamic = NULL;
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        const int64_t offset = (int64_t)header.p_offset;

        if (header.p_type == PT_LOAD) {
            image_file_add_segment(file, (ImageSegment){ .address = header.p_vaddr,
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
                file->facts.interpreter =
                    g_string_chunk_insert_len(file->strings, path->d_buf, (gssize)path->d_size);
        }
    }
    return dynamic;
}

/* A JIT's object has no segments: it is loaded section by section. */
static void read_section_headers(ImageFile *file, Elf *elf)
{
    const bool has_segments = file->facts.segment_count;
    Elf_Scn *section = NULL;
    GElf_Shdr header;

    while (elf_file_next_section(elf, &section, &header, NULL)) {
        if (header.sh_flags & SHF_EXECINSTR)
            file->facts.code_end = MAX(file->facts.code_end, header.sh_addr + header.sh_size);
        if (!has_segments && header.sh_flags & SHF_ALLOC && header.sh_addr && header.sh_size)
            image_file_add_segment(
                file,
                (ImageSegment){ .address = header.sh_addr,
                                .size = header.sh_size,
                                .file_offset = header.sh_offset,
                                .file_size = header.sh_type == SHT_NOBITS ? 0 : header.sh_size,
                                .writable = header.sh_flags & SHF_WRITE,
                                .executable = header.sh_flags & SHF_EXECINSTR });
    }
}

void facts_read(ElfReader *reader)
{
    ImageFile *file = reader->file;
    Elf *elf = reader->for_names;
    g_autofree char *build_id = elf_file_build_id(elf);
    Elf_Data *dynamic = read_program_headers(file, elf);

    file->facts.word_size = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4;
    file->facts.build_id = g_string_chunk_insert(file->strings, build_id);
    read_section_headers(file, elf);
    if (dynamic)
        read_dynamic(reader, dynamic);
    file->facts.is_program = file->facts.interpreter && !file->facts.soname;
}
