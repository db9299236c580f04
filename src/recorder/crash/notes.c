#include "recorder/crash/notes.h"

#include <elf.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/core_32bit.h"
#include "recorder/crash/segments.h"

static void append_padded(GByteArray *bytes, const void *data, size_t size)
{
    static const uint8_t padding[3];

    g_byte_array_append(bytes, data, (guint)size);
    g_byte_array_append(bytes, padding, (guint)(-size % 4));
}

static void add_note(GByteArray *notes, uint32_t type, const void *data, size_t size)
{
    const char *owner = type <= NT_AUXV || type == NT_SIGINFO || type == NT_FILE ? "CORE" : "LINUX";
    const Elf64_Nhdr header = { (uint32_t)strlen(owner) + 1, (uint32_t)size, type };

    append_padded(notes, &header, sizeof header);
    append_padded(notes, owner, header.n_namesz);
    append_padded(notes, data, size);
}

/* The kernel gives a register set in the layout of the thread's own word size. */
static size_t read_register_set(pid_t tid, uint32_t type, void *buffer, size_t size)
{
    struct iovec set = { buffer, size };

    return ptrace(PTRACE_GETREGSET, tid, GUINT_TO_POINTER(type), &set) == 0 ? set.iov_len : 0;
}

static void add_thread(GByteArray *notes, const CoreSubject *subject, pid_t tid)
{
    const uint32_t *other_sets = subject->arch->register_sets;
    const struct elf_siginfo signal = { subject->signal.si_signo };

    if (subject->arch->word_size == 4) {
        ThreadStatus32 status = { signal, (int16_t)signal.si_signo, .pr_pid = tid,
                                  .pr_fpvalid = 1 };

        read_register_set(tid, NT_PRSTATUS, status.pr_reg, sizeof status.pr_reg);
        add_note(notes, NT_PRSTATUS, &status, sizeof status);
    } else {
        prstatus_t status = { signal, (int16_t)signal.si_signo, .pr_pid = tid, .pr_fpvalid = 1 };

        read_register_set(tid, NT_PRSTATUS, status.pr_reg, sizeof status.pr_reg);
        add_note(notes, NT_PRSTATUS, &status, sizeof status);
    }
    for (size_t i = 0; other_sets[i]; i++) {
        uint8_t set[sizeof(elf_fpregset_t)];
        const size_t size = read_register_set(tid, other_sets[i], set, sizeof set);

        if (size)
            add_note(notes, other_sets[i], set, size);
    }
}

static void add_signal(GByteArray *notes, const CoreSubject *subject)
{
    const siginfo_t *signal = &subject->signal;
    const SignalInfo32 narrow = { signal->si_signo, signal->si_errno, signal->si_code,
                                  (uint32_t)(uintptr_t)signal->si_addr };

    if (subject->arch->word_size == 4)
        add_note(notes, NT_SIGINFO, &narrow, sizeof narrow);
    else
        add_note(notes, NT_SIGINFO, signal, sizeof *signal);
}

static void add_process(GByteArray *notes, const CoreSubject *subject, pid_t tid)
{
    g_autofree char *command = procfs_command(tid);
    g_autofree char *name = procfs_thread_name(subject->pid);
    prpsinfo_t wide = { .pr_sname = 'R', .pr_pid = subject->pid };
    ProcessInfo32 narrow = { .pr_sname = 'R', .pr_pid = subject->pid };

    g_strlcpy(wide.pr_fname, name ?: "", sizeof wide.pr_fname);
    g_strlcpy(wide.pr_psargs, command ?: "", sizeof wide.pr_psargs);
    memcpy(narrow.pr_fname, wide.pr_fname, sizeof narrow.pr_fname);
    memcpy(narrow.pr_psargs, wide.pr_psargs, sizeof narrow.pr_psargs);
    if (subject->arch->word_size == 4)
        add_note(notes, NT_PRPSINFO, &narrow, sizeof narrow);
    else
        add_note(notes, NT_PRPSINFO, &wide, sizeof wide);

    size_t size;
    g_autofree char *auxiliary = procfs_read(tid, "auxv", &size);
    if (auxiliary)
        add_note(notes, NT_AUXV, auxiliary, size);
}

static void append_word(GByteArray *bytes, uint64_t word, unsigned word_size)
{
    g_byte_array_append(bytes, (const uint8_t *)&word, word_size);
}

/* A count and a page size, the range of each file, then the name of each. */
static void add_files(GByteArray *notes, unsigned word_size, const GArray *segments)
{
    g_autoptr(GByteArray) table = g_byte_array_new();
    g_autoptr(GByteArray) names = g_byte_array_new();
    uint64_t count = 0;

    append_word(table, count, word_size);
    append_word(table, PAGE_BYTES, word_size);
    for (guint i = 0; i < segments->len; i++) {
        const Mapping *mapping = &g_array_index(segments, CoreSegment, i).mapping;

        if (!mapping_has_file(mapping))
            continue;
        count++;
        append_word(table, mapping->start, word_size);
        append_word(table, mapping->end, word_size);
        append_word(table, mapping->offset / PAGE_BYTES, word_size);
        g_byte_array_append(names, (const uint8_t *)mapping->path,
                            (guint)strlen(mapping->path) + 1);
    }
    memcpy(table->data, &count, word_size);
    g_byte_array_append(table, names->data, names->len);
    add_note(notes, NT_FILE, table->data, table->len);
}

GByteArray *core_notes(const CoreSubject *subject, const GArray *segments)
{
    GByteArray *notes = g_byte_array_new();
    const pid_t victim = g_array_index(subject->tids, pid_t, 0);

    /* A note about a thread belongs to the last NT_PRSTATUS before it. */
    add_thread(notes, subject, victim);
    add_signal(notes, subject);
    add_process(notes, subject, victim);
    add_files(notes, subject->arch->word_size, segments);
    for (guint i = 1; i < subject->tids->len; i++)
        add_thread(notes, subject, g_array_index(subject->tids, pid_t, i));
    return notes;
}
