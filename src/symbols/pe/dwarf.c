/* libdw reads only ELF. It is given the headers of an ELF file whose sections are the PE file's. */
#include "symbols/pe/dwarf.h"

#include "symbols/elf/debug_info.h"
#include "symbols/elf/elf_file.h"

enum { NAMES = 1, FIRST_DEBUG_SECTION, MAX_SECTIONS = 32, MAX_SECTION_NAME = 32 };

typedef struct {
    Elf64_Ehdr file;
    Elf64_Shdr sections[MAX_SECTIONS];
    char names[MAX_SECTIONS][MAX_SECTION_NAME];
} ElfHeaders;

struct PeDwarf {
    ElfHeaders headers;
    Elf *elf;
    DebugInfo *info;
    uint64_t base; /* DWARF has the addresses at which the linker placed the image */
};

/* Returns the number of sections, and gives the contents of each. */
static unsigned write_headers(ElfHeaders *headers, const PeFile *pe, Cursor *contents)
{
    unsigned count = FIRST_DEBUG_SECTION;

    for (unsigned i = 0; i < pe->section_count && count < MAX_SECTIONS; i++) {
        if (!g_str_has_prefix(pe->sections[i].name, ".debug_"))
            continue;
        g_strlcpy(headers->names[count], pe->sections[i].name, MAX_SECTION_NAME);
        headers->sections[count] = (Elf64_Shdr){ count * MAX_SECTION_NAME, SHT_PROGBITS };
        contents[count++] = pe_at(pe, pe->sections[i].address);
    }
    headers->sections[NAMES] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
                                             .sh_offset = offsetof(ElfHeaders, names),
                                             .sh_size = sizeof headers->names };
    headers->file = (Elf64_Ehdr){
        .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
        .e_type = ET_DYN,
        .e_machine = (Elf64_Half)pe->arch->elf_machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(ElfHeaders, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (Elf64_Half)count,
        .e_shstrndx = NAMES,
    };
    return count;
}

PeDwarf *pe_dwarf_new(const PeFile *pe, const ImageOrigin *origin)
{
    PeDwarf *dwarf = g_new0(PeDwarf, 1);
    Cursor contents[MAX_SECTIONS];
    const unsigned count = write_headers(&dwarf->headers, pe, contents);

    dwarf->base = pe->preferred_base;
    dwarf->elf = elf_file_wrap(&dwarf->headers, sizeof dwarf->headers);
    for (unsigned i = FIRST_DEBUG_SECTION; i < count; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(dwarf->elf, i), NULL);

        if (data) {
            data->d_buf = (void *)contents[i].next;
            data->d_size = contents[i].left;
        }
    }
    dwarf->info = debug_info_new(dwarf->elf, origin->path, origin);
    if (!dwarf->info)
        g_clear_pointer(&dwarf, pe_dwarf_free);
    return dwarf;
}

void pe_dwarf_free(PeDwarf *dwarf)
{
    g_clear_pointer(&dwarf->info, debug_info_free);
    elf_end(dwarf->elf);
    g_free(dwarf);
}

bool pe_dwarf_describe(PeDwarf *dwarf, uint64_t address, const char *symbol, SourceLevelFunc *func,
                       void *data)
{
    return debug_info_describe(dwarf->info, dwarf->base + address, symbol, func, data);
}
