#include "recorder/sources/perf/records.h"

#include <asm/perf_regs.h>
#include <string.h>
#include <sys/mman.h>

#include "recorder/os/perf_ring.h"

/* A sample lists the registers in the order of their bits. */
enum { AX, BX, CX, DX, SI, DI, BP, SP, IP, R8, R9, R10, R11, R12, R13, R14, R15, REGISTER_COUNT };
#define REGISTER_MASK (((1ULL << (PERF_REG_X86_IP + 1)) - 1) | (0xffULL << PERF_REG_X86_R8))

static const uint8_t dwarf_order_64[] = { AX, DX, CX,  BX,  SI,  DI,  BP,  SP,
                                          R8, R9, R10, R11, R12, R13, R14, R15 };
static const uint8_t dwarf_order_32[] = { AX, CX, DX, BX, SP, BP, SI, DI };

typedef struct {
    uint64_t abi;
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_room; /* the stack follows, then how much of it was filled */
} UserState;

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
        event.sample_regs_user = REGISTER_MASK;
        event.sample_stack_user = stack_size;
    }
    return event;
}

bool perf_sample_stack_copy(const PerfSample *sample, StackCopy *snapshot)
{
    const UserState *user = (const void *)(sample + 1);

    if (sample->header.size < sizeof *sample + sizeof *user)
        return false;

    *snapshot = (StackCopy){ .pc = user->registers[IP], .stack = (const uint8_t *)(user + 1) };
    if (user->stack_room)
        memcpy(&snapshot->stack_size, snapshot->stack + user->stack_room, sizeof(uint64_t));

    if (user->abi == PERF_SAMPLE_REGS_ABI_32) {
        snapshot->word_size = 4;
        for (size_t i = 0; i < G_N_ELEMENTS(dwarf_order_32); i++)
            snapshot->registers[i] = (uint32_t)user->registers[dwarf_order_32[i]];
    } else {
        snapshot->word_size = 8;
        for (size_t i = 0; i < G_N_ELEMENTS(dwarf_order_64); i++)
            snapshot->registers[i] = user->registers[dwarf_order_64[i]];
    }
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

static EventType switch_type(unsigned flags)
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
