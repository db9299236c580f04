#include "recorder/os/perf_ring.h"

#include <errno.h>
#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct perf_event_attr perf_software_event(unsigned config)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .exclude_kernel = true,
        .exclude_hv = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

int perf_open(const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_ring_init(PerfRing *ring, PerfRingKind kind, int cpu, size_t size)
{
    struct perf_event_attr owner = perf_software_event(PERF_COUNT_SW_DUMMY);

    owner.disabled = true;
    owner.watermark = true;
    owner.wakeup_watermark = (uint32_t)(size / 4);
    owner.write_backward = kind == PERF_RING_HISTORY;
    *ring = (PerfRing){ perf_open(&owner, 0, cpu), cpu, size, NULL };
    if (ring->descriptor < 0)
        return false;

    /* The kernel overwrites a ring whose reader cannot move the tail. */
    const int protection = kind == PERF_RING_HISTORY ? PROT_READ : PROT_READ | PROT_WRITE;
    void *memory = mmap(NULL, getpagesize() + size, protection, MAP_SHARED, ring->descriptor, 0);
    if (memory == MAP_FAILED) {
        close(ring->descriptor);
        errno = ENOMEM;
        return false;
    }
    ring->control = memory;
    return true;
}

void perf_ring_deinit(PerfRing *ring)
{
    if (!ring->control)
        return;
    munmap(g_steal_pointer(&ring->control), getpagesize() + ring->size);
    close(ring->descriptor);
}

int perf_ring_connect(const PerfRing *ring, const struct perf_event_attr *attributes, pid_t tid)
{
    const int event = perf_open(attributes, tid, ring->cpu);

    if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) == 0)
        return event;

    const int cause = errno;
    close(event);
    errno = cause;
    return -1;
}

/* Records are multiples of 8 bytes long, so a header never wraps. */
static const struct perf_event_header *header_at(const PerfRing *ring, uint64_t position)
{
    return (const void *)((const char *)ring->control + ring->control->data_offset +
                          (position & (ring->size - 1)));
}

static void visit_at(const PerfRing *ring, uint64_t position, PerfRecordVisitor *visit, void *data)
{
    const struct perf_event_header *header = header_at(ring, position);
    const size_t before_end = ring->size - (position & (ring->size - 1));

    if (header->size <= before_end) {
        visit(data, header);
        return;
    }

    g_autofree char *joined = g_malloc(header->size);
    memcpy(joined, header, before_end);
    memcpy(joined + before_end, header_at(ring, 0), header->size - before_end);
    visit(data, (const void *)joined);
}

void perf_ring_consume(PerfRing *ring, PerfRecordVisitor *visit, void *data)
{
    /* Pairs with the kernel's barrier in perf_output_put_handle(). */
    const uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

    for (uint64_t tail = ring->control->data_tail; tail != head;) {
        visit_at(ring, tail, visit, data);
        tail += header_at(ring, tail)->size;
        /* Pairs with the kernel's load of the tail in perf_output_begin(). */
        __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    }
}

void perf_ring_look_back(const PerfRing *ring, PerfRecordVisitor *visit, void *data)
{
    ioctl(ring->descriptor, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);

    /* The head counts down from 0. A write that began before the pause may still be overwriting
     * the oldest records, so those are left out. */
    const uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    const uint64_t intact = MIN(-head, ring->size - ring->size / 4);
    for (uint64_t offset = 0; offset < intact;) {
        const size_t size = header_at(ring, head + offset)->size;

        if (!size || offset + size > intact)
            break;
        visit_at(ring, head + offset, visit, data);
        offset += size;
    }
    ioctl(ring->descriptor, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
}
