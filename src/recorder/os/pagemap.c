#include "recorder/os/pagemap.h"

#include <fcntl.h>
#include <unistd.h>

#include "arch/native.h"

int pagemap_open(pid_t tid)
{
    return procfs_open(tid, "pagemap", O_RDONLY);
}

bool pagemap_read(int pagemap, uint64_t address, size_t count, PagemapEntry *entries)
{
    const size_t size = count * sizeof *entries;
    const off_t offset = (off_t)(address / PAGE_BYTES * sizeof *entries);

    if (pread(pagemap, entries, size, offset) == (ssize_t)size)
        return true;
    for (size_t i = 0; i < count; i++)
        entries[i] = (PagemapEntry){ UINT64_C(1) << 63 };
    return false;
}
