#include "recorder/sources/ptrace/new_code.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "recorder/sources/queue/stack_copy.h"

enum { MMAP2_32 = 192, MPROTECT_32 = 125, PKEY_MPROTECT_32 = 380, PAGE = 4096 };

/* The arguments of mmap(). The first three are those of mprotect() too. */
typedef struct {
    uint64_t address, size;
    int protection, flags, file;
    uint64_t offset;
} Arguments;

static void add_mapping(const Tracee *tracee, EventQueue *queue, const Mapping *mapping)
{
    event_queue_add(queue, &(Event){ EVENT_MAPPED, tracee_now(tracee),
                                     .text = g_strdup(mapping->path), .mapping = *mapping });
}

static void add_range(const Tracee *tracee, EventQueue *queue, uint64_t start, uint64_t end)
{
    g_autoptr(GArray) mappings = procfs_mappings(tracee->tid);

    for (guint i = 0; mappings && i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (mapping->protection & PROT_EXEC && mapping->start < end && start < mapping->end)
            add_mapping(tracee, queue, mapping);
    }
}

/* Reading all of a process's mappings at each load would take quadratic time. */
static bool add_file(const Tracee *tracee, EventQueue *queue, const Arguments *call)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", tracee->tid, call->file);
    g_autofree char *path = g_file_read_link(link, NULL);
    struct stat file;

    if (!path || stat(link, &file) != 0)
        return false;
    add_mapping(tracee, queue,
                &(Mapping){ call->address, call->address + (call->size + PAGE - 1) / PAGE * PAGE,
                            call->offset, file.st_ino, path, call->protection,
                            call->flags & MAP_SHARED });
    return true;
}

void new_code_of_exec(const Tracee *tracee, EventQueue *queue)
{
    add_range(tracee, queue, 0, UINT64_MAX);
}

/* A system call leaves its arguments in their registers. */
static Arguments read_arguments(const struct user_regs_struct *r)
{
    if (registers_word_size(r) == 8)
        return (Arguments){ r->rdi, r->rsi, (int)r->rdx, (int)r->r10, (int)r->r8, r->r9 };
    return (Arguments){ (uint32_t)r->rbx, (uint32_t)r->rcx, (int)r->rdx,
                        (int)r->rsi,      (int)r->rdi,      (r->rbp & UINT32_MAX) * PAGE };
}

void new_code_of_call(const Tracee *tracee, EventQueue *queue)
{
    const struct user_regs_struct *registers = &tracee->registers;
    const uint64_t number = registers->orig_rax;
    const bool is_32 = registers_word_size(registers) == 4;
    const bool maps = number == (is_32 ? MMAP2_32 : SYS_mmap);
    const bool protects = is_32 ? number == MPROTECT_32 || number == PKEY_MPROTECT_32
                                : number == SYS_mprotect || number == SYS_pkey_mprotect;
    const bool failed = registers->rax % PAGE;
    Arguments call = read_arguments(registers);

    if ((!maps && !protects) || failed || !(call.protection & PROT_EXEC))
        return;
    if (maps)
        call.address = is_32 ? (uint32_t)registers->rax : registers->rax;
    if (!maps || call.flags & MAP_ANONYMOUS || !add_file(tracee, queue, &call))
        add_range(tracee, queue, call.address, call.address + call.size);
}
