/* Keeps the agent's memory from counting against the host's limit on locked memory. */
#include <fcntl.h>
#include <sys/resource.h>

#include "agent/hooks/hooks.h"
#include "arch/native.h"

typedef void RangeFunc(AddressRange range, void *data);

static void visit_hosts_part(AddressRange range, RangeFunc *func, void *data)
{
    while (range.start < range.end) {
        const AddressRange own = mappings_first_own(range);

        if (own.start > range.start)
            func((AddressRange){ range.start, own.start }, data);
        range.start = own.end;
    }
}

/* Each line of the maps file begins with "START-END ", in hexadecimal. */
static bool visit_hosts_memory(RangeFunc *func, void *data)
{
    const int fd = (int)system_call(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    uintptr_t fields[2] = { 0 };
    unsigned field = 0;
    char text[256];
    long size = -1;

    while (fd >= 0 && (size = system_call(SYS_read, fd, text, sizeof text)) > 0) {
        for (const char *c = text; c < text + size; c++) {
            if (*c == '\n') {
                /* The vsyscall page is listed, and is no mapping. */
                if (sizeof(void *) == 4 || fields[0] < INTPTR_MAX)
                    visit_hosts_part((AddressRange){ fields[0], fields[1] }, func, data);
                fields[0] = fields[1] = field = 0;
            } else if (field < 2 && (*c == '-' || *c == ' ')) {
                field++;
            } else if (field < 2) {
                fields[field] = fields[field] << 4 | (uintptr_t)(*c - (*c <= '9' ? '0' : 'a' - 10));
            }
        }
    }
    system_close(fd);
    return size == 0;
}

static void add_size(AddressRange range, void *total)
{
    *(uint64_t *)total += range.end - range.start;
}

/* It fails for pages that cannot be filled, which mlockall() passes over too. */
static void lock_range(AddressRange range, void *flags)
{
    if (*(int *)flags & MCL_ONFAULT)
        system_call(SYS_mlock2, range.start, range.end - range.start, MLOCK_ONFAULT);
    else
        system_call(SYS_mlock, range.start, range.end - range.start);
}

static bool hosts_memory_fits(void)
{
    struct rlimit64 limit;
    uint64_t total = 0;

    return system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit) == 0 &&
           visit_hosts_memory(add_size, &total) && total <= limit.rlim_cur;
}

INTERPOSE(int, mlockall, (int flags))
{
    const int errno_before = errno;

    mappings_expect_locking();

    int result = REAL(mlockall)(flags), error = result ? errno : errno_before;
    /* The kernel holds the size of the whole address space against the limit. */
    if (result && error == ENOMEM && hosts_memory_fits()) {
        result = flags & MCL_FUTURE ? REAL(mlockall)(flags & ~MCL_CURRENT) : 0;
        error = result ? errno : errno_before;
        visit_hosts_memory(lock_range, &flags);
    }
    if (!result)
        mappings_unlock_all();
    errno = error;
    return result;
}
