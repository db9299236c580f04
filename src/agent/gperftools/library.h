/* Finds the library at an address. dladdr() would wait for a constructor or destructor that runs in
 * another thread, and that may be waiting for the caller. */
#ifndef PLUGPROF_AGENT_GPERFTOOLS_LIBRARY_H
#define PLUGPROF_AGENT_GPERFTOOLS_LIBRARY_H

#include <link.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uintptr_t address;
    const char *path;
} LibraryQuery;

static inline int library_answer(struct dl_phdr_info *info, size_t size, void *data)
{
    LibraryQuery *query = data;

    (void)size;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
         header++) {
        if (header->p_type == PT_LOAD &&
            query->address - (info->dlpi_addr + header->p_vaddr) < header->p_memsz)
            query->path = info->dlpi_name;
    }
    return query->path != NULL;
}

/* The loader's own string, which is empty for the program. NULL if no library is there. */
static inline const char *library_path_at(const void *address)
{
    LibraryQuery query = { (uintptr_t)address };

    dl_iterate_phdr(library_answer, &query);
    return query.path;
}

#endif
