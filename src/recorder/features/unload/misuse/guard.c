/* Supplies the pages of guarded blocks, and makes a finding of each access to any other page of the
 * arena. */
#include "recorder/features/unload/misuse/guard.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/features/unload/misuse/findings.h"
#include "recorder/os/filter_trial.h"
#include "recorder/sources/queue/stack_copy.h"
#include "recorder/unwind/unwinder.h"
#include "wire/guard.h"
#include "wire/userfault.h"

enum { LOW_ADDRESS = 0x10000000 };

typedef struct Guard {
    int fd; /* the userfaultfd */
    uint64_t arena, table;
    GuardLayout layout;
    bool has_fault; /* one that has been read, and whose thread still waits */
    struct uffd_msg fault;
} Guard;

static bool can_open_userfaultfd(void)
{
    return syscall(SYS_userfaultfd, USERFAULT_FLAGS) >= 0;
}

/* The host inherits our filter, which may kill for that call. */
void guard_enable(Shared *shared, Emitter *emitter)
{
    if (filter_trial_passes(can_open_userfaultfd))
        shared_add_feature(shared, WIRE_GUARD);
    else
        emitter_blind_spot(emitter, BLIND_NO_GUARD,
                           "--guard needs userfaultfd, which a seccomp filter forbids here. The "
                           "default checks were used instead, which find bad writes later and "
                           "most bad reads never. Allow userfaultfd in the container's profile");
}

bool guard_holds(const ProcessCheck *check, uint64_t address)
{
    return check->guard && address - check->guard->arena < check->guard->layout.bytes;
}

/* Closing it lets every waiting thread go on. */
static void free_guard(void *guard)
{
    close(((Guard *)guard)->fd);
    g_free(guard);
}

static bool is_userfaultfd(int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *target = g_file_read_link(path, NULL);

    return g_strcmp0(target, "anon_inode:[userfaultfd]") == 0;
}

static void take_arena(ProcessCheck *check, ControlRequest *request)
{
    if (check->guard || !is_userfaultfd(request->received) ||
        fcntl(request->received, F_SETFL, O_NONBLOCK) != 0)
        return;
    check->guard = check_own(check, g_new(Guard, 1), free_guard);
    *check->guard = (Guard){ request->received, request->message.values[0],
                             request->message.values[1], guard_layout(check_word_size(check)) };
    request->received = -1;
    request->message.code = 0;
}

/* Pages that are there already stay as they are. */
static bool supply(const Guard *guard, uint64_t start, uint64_t size)
{
    if (start - guard->arena >= guard->layout.bytes || size > guard->layout.bytes)
        return false;
    for (const uint64_t end = start + size; start < end;) {
        struct uffdio_zeropage zeros = { { start, end - start } };

        if (ioctl(guard->fd, UFFDIO_ZEROPAGE, &zeros) == 0)
            break;
        if (errno != EEXIST && zeros.zeropage <= 0)
            return false;
        start += zeros.zeropage > 0 ? (uint64_t)zeros.zeropage : PAGE_BYTES;
    }
    return true;
}

static uint64_t supply_blocks(ProcessCheck *check, const AgentRequest *request)
{
    for (uint64_t i = 0; i < MIN(request->values[0], MAX_RULE_HINTS); i++) {
        const RuleSpan span = request->hints->spans[i];

        if (!check->guard || !supply(check->guard, span.range, span.rule))
            return false;
    }
    return true;
}

static bool read_table(const ProcessCheck *check, size_t offset, size_t size, void *part)
{
    return procfs_read_memory(address_space_memory(check->process->space),
                              check->guard->table + offset, size, part) == size;
}

/* False if `address` is in no slot that has had a block. */
static bool read_slot(const ProcessCheck *check, uint64_t address, GuardPlace *place,
                      GuardSlot *slot)
{
    const Guard *guard = check->guard;

    if (address - guard->arena >= guard->layout.bytes)
        return false;
    *place = guard_place_at(&guard->layout, (uint32_t)(address - guard->arena));
    return read_table(check, offsetof(GuardTable, slots[place->number]), sizeof *slot, slot) &&
           slot->state != GUARD_UNUSED;
}

/* The latest block in the slot around `address`, without its stacks. */
static BlockStory block_in_slot(const ProcessCheck *check, uint64_t address)
{
    GuardPlace place;
    GuardSlot slot;

    if (!read_slot(check, address, &place, &slot))
        return (BlockStory){ 0 };
    return (BlockStory){ check->guard->arena + place.start + slot.offset, slot.size,
                         .is_freed = slot.state == GUARD_FREED };
}

/* Supplies a page of a freed block whose remains are still kept. */
static void restore_remains(const ProcessCheck *check, uint64_t page)
{
    GuardPlace place;
    GuardSlot slot;
    GuardRemains remains;

    if (!read_slot(check, page, &place, &slot) || slot.state != GUARD_FREED ||
        !read_table(check, offsetof(GuardTable, remains[slot.remains % GUARD_REMAINS]),
                    sizeof remains, &remains) ||
        remains.slot != place.number)
        return;

    /* The kernel wants our address to be one that the host could have, also a 32-bit host. */
    uint8_t *contents = mmap((void *)LOW_ADDRESS, PAGE_BYTES, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (contents == MAP_FAILED)
        return;

    const uint64_t start_in_page = check->guard->arena + place.start + slot.offset - page;
    for (size_t i = 0; i < MIN(slot.size, sizeof remains.bytes); i++)
        if (start_in_page + i < PAGE_BYTES)
            contents[start_in_page + i] = remains.bytes[i];
    ioctl(check->guard->fd, UFFDIO_COPY,
          &(struct uffdio_copy){ page, (uintptr_t)contents, PAGE_BYTES });
    munmap(contents, PAGE_BYTES);
}

static uint64_t distance(const BlockStory *block, uint64_t address)
{
    if (!block->start)
        return UINT64_MAX;
    if (address < block->start)
        return block->start - address;
    return address - MIN(address, block->start + block->size);
}

/* A guard page lies between two blocks. */
static BlockStory find_block(const ProcessCheck *check, uint64_t address)
{
    BlockStory nearest = block_in_slot(check, address);
    const BlockStory neighbours[] = { block_in_slot(check, address - PAGE_BYTES),
                                      block_in_slot(check, address + PAGE_BYTES) };

    for (size_t i = 0; i < G_N_ELEMENTS(neighbours); i++)
        if (distance(&neighbours[i], address) < distance(&nearest, address))
            nearest = neighbours[i];
    return nearest;
}

/* The kernel tells of the fault just before the thread falls asleep. */
static StackId take_stack(ProcessCheck *check, pid_t tid)
{
    Stacks *stacks = check->context->stacks;
    const Timestamp deadline = clock_now() + SECOND;
    g_autofree StackCopy *copy = NULL;

    while (!(copy = stack_copy_of_blocked(tid)) && errno == EAGAIN && clock_now() < deadline)
        g_usleep(50);
    if (!copy)
        return (StackId){ 0 };
    copy->still = true;

    const StackId stack =
        unwind_stack_copy(stacks, check->process->space, copy, clock_now(), (StackId){ 0 }).stack;
    /* The agent touches a buffer on behalf of a system call. */
    return stacks_leaf(stacks, stack).value == stacks_marker(stacks, "[plugprof]").value
               ? stacks_parent(stacks, stack)
               : stack;
}

static void judge(ProcessCheck *check, const struct uffd_msg *fault)
{
    const uint64_t address = fault->arg.pagefault.address;
    const bool is_write = fault->arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WRITE;
    const BlockStory slot = find_block(check, address);

    /* A plugin may drop the pages of its own block. */
    if (!slot.is_freed && address - slot.start < slot.size)
        return;

    const BlockStory story = block_story_at(check, slot.start);
    const pid_t tid =
        process_thread_as_seen(check->process, (pid_t)fault->arg.pagefault.feat.ptid)->tid;
    Misuse misuse = { .block = story.start ? story : slot, .stack = take_stack(check, tid) };

    if (slot.is_freed)
        misuse.kind = is_write ? FINDING_WRITE_TO_FREED : FINDING_READ_OF_FREED;
    else
        misuse.kind = is_write ? FINDING_WRITE_OUTSIDE : FINDING_READ_OUTSIDE;
    misuse.detail = slot.start ? misuse_describe_place(check, &slot, address) : "far from";
    misuse.culprit = misuse_find_culprit(check, misuse.stack, &misuse.block);
    if (misuse.culprit)
        misuse_write(check, &misuse);
    else
        emitter_add_blind_spot(check->context->emitter, &(BlindSpot){ BLIND_GUARD_UNCLAIMED, 1 });
}

/* The thread's last events, such as the block's free, are applied between reading its fault and
 * judging it. One fault is often followed by the next, so that is worth a short wait. */
static void serve_faults(ProcessCheck *check, bool *has_waiter)
{
    Guard *guard = check->guard;

    if (!guard)
        return;
    if (guard->has_fault) {
        const uint64_t page = page_floor(guard->fault.arg.pagefault.address);

        judge(check, &guard->fault);
        restore_remains(check, page);
        supply(guard, page, PAGE_BYTES);
        ioctl(guard->fd, UFFDIO_WAKE, &(struct uffdio_range){ page, PAGE_BYTES });
        poll(&(struct pollfd){ guard->fd, POLLIN }, 1, 1);
    }
    guard->has_fault = read(guard->fd, &guard->fault, sizeof guard->fault) == sizeof guard->fault &&
                       guard->fault.event == UFFD_EVENT_PAGEFAULT;
    *has_waiter |= guard->has_fault;
}

const CheckHandlers guard_check = {
    .request[REQUEST_GUARD_PAGES] = supply_blocks,
    .control_request[CONTROL_GUARD] = take_arena,
    .poll = serve_faults,
};
