#include "recorder/sources/perf/records.h"

#include <string.h>
#include <sys/mman.h>

#include "recorder/os/perf_ring.h"

/* How every record but a sample ends. */
typedef struct {
    uint32_t pid, tid;
    uint64_t time;
    uint64_t event;
} Trailer;

typedef struct {
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
} MappingBody;

typedef struct {
    uint32_t pid, tid;
    char name[];
} NameBody;

typedef struct {
    uint32_t pid, parent_pid, tid, parent_tid;
} TaskBody;

typedef struct {
    uint64_t event, count;
} LostBody;

struct perf_event_attr perf_inherited_event(unsigned config, unsigned stack_size)
{
    struct perf_event_attr event = perf_software_event(config);

    event.inherit = true;
    event.sample_id_all = true;
    event.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID;
    if (stack_size) {
        event.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        event.sample_regs_user = registers_perf_mask;
        event.sample_stack_user = stack_size;
    }
    return event;
}

/* After the PerfSample come the ABI, the registers, the room for the stack, the stack itself, and
 * how much of it was filled. */
bool perf_sample_stack_copy(const PerfSample *sample, StackCopy *stack_copy)
{
    const uint64_t *abi = (const void *)(sample + 1);
    const uint64_t *room = abi + 1 + __builtin_popcountll(registers_perf_mask);

    if ((const char *)sample + sample->header.size < (const char *)(room + 1))
        return false;
    *stack_copy =
        (StackCopy){ registers_of_perf_sample(*abi, abi + 1), (const uint8_t *)(room + 1) };
    if (*room)
        memcpy(&stack_copy->stack_size, stack_copy->stack + *room, sizeof(uint64_t));
    return true;
}

TaskMoment perf_record_moment(const struct perf_event_header *record)
{
    const Trailer *trailer = (const Trailer *)((const char *)record + record->size) - 1;

    return (TaskMoment){ (pid_t)trailer->pid, (pid_t)trailer->tid, trailer->time };
}

uint64_t perf_record_lost_count(const struct perf_event_header *record)
{
    return ((const LostBody *)(record + 1))->count;
}

static void decode_mapping(const MappingBody *body, Event *event)
{
    event->type = EVENT_MAPPED;
    event->text = g_strdup(strcmp(body->path, "//anon") == 0 ? "" : body->path);
    event->mapping = (Mapping){
        .start = body->start,
        .end = body->start + body->size,
        .offset = body->inode ? body->offset : 0,
        .inode = body->inode,
        .protection = (int)body->protection,
        .shared = body->flags & MAP_SHARED,
    };
}

static void decode_name(const NameBody *body, bool by_exec, Event *event)
{
    event->type = by_exec ? EVENT_EXECUTED : EVENT_RENAMED;
    event->at.tid = (pid_t)body->tid; /* one thread can name another */
    event->text = g_strdup(body->name);
}

static void decode_fork(const TaskBody *body, Event *event)
{
    event->type = EVENT_STARTED;
    event->parent = event->at;
    event->at.pid = (pid_t)body->pid;
    event->at.tid = (pid_t)body->tid;
}

static SamplerEventType switch_type(unsigned flags)
{
    if (!(flags & PERF_RECORD_MISC_SWITCH_OUT))
        return EVENT_SCHEDULED;
    return flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? EVENT_PREEMPTED : EVENT_BLOCKED;
}

bool perf_record_decode(const struct perf_event_header *record, Event *event)
{
    const void *body = record + 1;

    *event = (Event){ .at = perf_record_moment(record) };
    switch (record->type) {
    case PERF_RECORD_MMAP2:
        decode_mapping(body, event);
        return true;
    case PERF_RECORD_COMM:
        decode_name(body, record->misc & PERF_RECORD_MISC_COMM_EXEC, event);
        return true;
    case PERF_RECORD_FORK:
        decode_fork(body, event);
        return true;
    case PERF_RECORD_EXIT:
        event->type = EVENT_THREAD_ENDED;
        return true;
    case PERF_RECORD_SWITCH:
        event->type = switch_type(record->misc);
        return true;
    default:
        return false;
    }
}
