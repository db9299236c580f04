#include "recorder/sources/ptrace/transfer.h"

#include <fcntl.h>
#include <linux/major.h>
#include <linux/net.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "recorder/os/procfs.h"

typedef enum { FORM_NONE, FORM_BUFFER, FORM_FILE, FORM_VECTOR, FORM_MESSAGE, FORM_MESSAGES } Form;

/* `data` and `flags` are places in the arguments. The count follows `data`. */
static const struct {
    Form form;
    uint8_t data, flags;
    bool receives;
} shapes[CALL_NAME_COUNT + 1] = {
    [CALL_read] = { FORM_BUFFER, 1, .receives = true },
    [CALL_pread64] = { FORM_BUFFER, 1, .receives = true },
    [CALL_getrandom] = { FORM_BUFFER, 0, .receives = true },
    [CALL_readv] = { FORM_VECTOR, 1, .receives = true },
    [CALL_recvfrom] = { FORM_BUFFER, 1, 3, true },
    [CALL_recvmsg] = { FORM_MESSAGE, 1, 2, true },
    [CALL_recvmmsg] = { FORM_MESSAGES, 1, 3, true },
    [CALL_write] = { FORM_BUFFER, 1 },
    [CALL_writev] = { FORM_VECTOR, 1 },
    [CALL_sendto] = { FORM_BUFFER, 1, 3 },
    [CALL_sendmsg] = { FORM_MESSAGE, 1, 2 },
    [CALL_sendmmsg] = { FORM_MESSAGES, 1, 3 },
    [CALL_sendfile] = { FORM_FILE, 2 },
};

/* Places of words: in struct msghdr and mmsghdr, and then in the scratch area. */
enum {
    MESSAGE_VECTOR = 2,
    MESSAGE_COUNT = 3,
    MESSAGE_CONTROL = 4,
    MESSAGE_WORDS = 7,
    MULTIPLE_WORDS = 8
};
enum { SCRATCH_VECTOR = MESSAGE_WORDS, SCRATCH_ARGUMENTS = SCRATCH_VECTOR + 2 };

static uint64_t word_at(const Transfer *transfer, uint64_t address, uint64_t index)
{
    const size_t size = transfer->arch->word_size;
    uint64_t word = 0;

    process_vm_readv(transfer->tid, &(struct iovec){ &word, size }, 1,
                     &(struct iovec){ (void *)(address + index * size), size }, 1, 0);
    return word;
}

static bool is_socketcall(const Transfer *transfer)
{
    return transfer->call.number == transfer->arch->call_numbers[CALL_socketcall];
}

static void unpack_socketcall(Transfer *transfer)
{
    static const CallName names[] = {
        [SYS_SEND] = CALL_sendto,       [SYS_SENDTO] = CALL_sendto,
        [SYS_RECV] = CALL_recvfrom,     [SYS_RECVFROM] = CALL_recvfrom,
        [SYS_SENDMSG] = CALL_sendmsg,   [SYS_RECVMSG] = CALL_recvmsg,
        [SYS_SENDMMSG] = CALL_sendmmsg, [SYS_RECVMMSG] = CALL_recvmmsg,
        [SYS_ACCEPT] = CALL_accept4,    [SYS_ACCEPT4] = CALL_accept4
    };
    const uint64_t *packed = transfer->call.arguments;

    if (packed[0] < G_N_ELEMENTS(names) && names[packed[0]])
        transfer->name = names[packed[0]];
    for (unsigned i = 0; i < G_N_ELEMENTS(transfer->arguments); i++)
        transfer->arguments[i] = word_at(transfer, packed[1], i);
}

bool transfer_init(Transfer *transfer, pid_t tid, const Arch *arch, const StoppedCall *call)
{
    *transfer = (Transfer){ tid, arch, *call, call_name_of(arch, call->number) };
    memcpy(transfer->arguments, call->arguments, sizeof transfer->arguments);
    if (is_socketcall(transfer))
        unpack_socketcall(transfer);
    return shapes[transfer->name].form;
}

static bool is_blocking(pid_t tid, int fd)
{
    g_autofree char *name = g_strdup_printf("fdinfo/%d", fd);
    g_autofree char *text = procfs_read(tid, name, NULL);
    const char *flags = text ? strstr(text, "flags:") : NULL;

    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

/* MSG_WAITALL means nothing to a socket that keeps the bounds of messages. */
static bool is_stream(pid_t tid, const char *link, ino_t inode)
{
    char protocol[32] = "";

    getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
    if (!g_str_has_prefix(protocol, "UNIX"))
        return strstr(protocol, "TCP");

    g_autofree char *sockets = procfs_read(tid, "net/unix", NULL);
    g_autofree char *line = g_strdup_printf(" 0001 \\w\\w +%ju\\b", (uintmax_t)inode);
    return sockets && g_regex_match_simple(line, sockets, G_REGEX_RAW, 0);
}

static bool is_terminal(unsigned device)
{
    return device == TTY_MAJOR || device == TTYAUX_MAJOR ||
           device - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

static char *descriptor_link(const Transfer *transfer)
{
    return g_strdup_printf("/proc/%d/fd/%d", transfer->tid, (int)transfer->arguments[0]);
}

bool transfer_is_on_socket(const Transfer *transfer)
{
    g_autofree char *link = descriptor_link(transfer);
    struct stat file;

    return stat(link, &file) == 0 && S_ISSOCK(file.st_mode);
}

bool transfer_receives(const Transfer *transfer)
{
    return shapes[transfer->name].receives;
}

bool transfer_waits_for_all(const Transfer *transfer)
{
    const CallName name = transfer->name;
    const uint64_t *arguments = transfer->arguments;
    const uint64_t flags = shapes[name].flags ? arguments[shapes[name].flags] : 0;
    const int fd = (int)arguments[0];
    g_autofree char *link = descriptor_link(transfer);
    struct stat file;

    if (name == CALL_getrandom)
        return true;
    if (flags & (MSG_DONTWAIT | MSG_PEEK) || stat(link, &file) != 0)
        return false;

    const unsigned device = S_ISCHR(file.st_mode) ? major(file.st_rdev) : 0;
    if (device == MEM_MAJOR) /* /dev/zero and /dev/urandom */
        return true;
    if (name == CALL_sendfile)
        return S_ISREG(file.st_mode) || (S_ISSOCK(file.st_mode) && is_blocking(transfer->tid, fd));
    if (!shapes[name].receives)
        return (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || is_terminal(device)) &&
               is_blocking(transfer->tid, fd);
    if (name == CALL_recvmmsg)
        return !(flags & MSG_WAITFORONE) && !arguments[4] && is_blocking(transfer->tid, fd);
    /* One that takes descriptors stops where they arrive. */
    return flags & MSG_WAITALL &&
           (name != CALL_recvmsg || !word_at(transfer, arguments[1], MESSAGE_CONTROL)) &&
           is_blocking(transfer->tid, fd) && is_stream(transfer->tid, link, file.st_ino);
}

/* Fills in an iovec for the rest of the element in which `done` falls. */
static bool find_rest(const Transfer *transfer, uint64_t vector, uint64_t count, uint64_t done,
                      uint64_t rest[2])
{
    for (uint64_t i = 0; i < MIN(count, UIO_MAXIOV); i++) {
        const uint64_t size = word_at(transfer, vector, 2 * i + 1);

        if (done < size) {
            rest[0] = word_at(transfer, vector, 2 * i) + done;
            rest[1] = size - done;
            return true;
        }
        done -= size;
    }
    return false;
}

/* The host's own vectors are never written to, so those go on one element at a time. */
static bool advance(const Transfer *transfer, uint64_t done, uint64_t scratch, uint64_t *data,
                    uint64_t *words)
{
    const uint64_t word = transfer->arch->word_size, old[] = { data[0], data[1] };
    const Form form = shapes[transfer->name].form;

    if (form == FORM_VECTOR) {
        data[0] = scratch + SCRATCH_VECTOR * word;
        data[1] = 1;
        return find_rest(transfer, old[0], old[1], done, words + SCRATCH_VECTOR);
    }
    if (form == FORM_MESSAGE) {
        data[0] = scratch;
        words[MESSAGE_VECTOR] = scratch + SCRATCH_VECTOR * word;
        words[MESSAGE_COUNT] = 1;
        return find_rest(transfer, word_at(transfer, old[0], MESSAGE_VECTOR),
                         word_at(transfer, old[0], MESSAGE_COUNT), done, words + SCRATCH_VECTOR);
    }
    /* The kernel moves a file's offset itself. */
    data[0] += form == FORM_FILE ? 0 : done * (form == FORM_MESSAGES ? MULTIPLE_WORDS * word : 1);
    data[1] -= done;
    return done < old[1];
}

bool transfer_next_part(const Transfer *transfer, uint64_t done, uint64_t scratch,
                        TransferPart *part)
{
    enum { MOST_PER_CALL = 0x7ffff000 };
    const Form form = shapes[transfer->name].form;
    const size_t word = transfer->arch->word_size;
    uint64_t words[TRANSFER_SCRATCH_WORDS] = { 0 };

    *part = (TransferPart){ transfer->call, .uses_scratch = form == FORM_VECTOR ||
                                                            form == FORM_MESSAGE ||
                                                            is_socketcall(transfer) };

    uint64_t *arguments =
        is_socketcall(transfer) ? words + SCRATCH_ARGUMENTS : part->call.arguments;
    memcpy(arguments, transfer->arguments, sizeof transfer->arguments);
    if (done >= (form == FORM_MESSAGES ? UIO_MAXIOV : MOST_PER_CALL) ||
        !advance(transfer, done, scratch, arguments + shapes[transfer->name].data, words))
        return false;
    if (is_socketcall(transfer))
        part->call.arguments[1] = scratch + SCRATCH_ARGUMENTS * word;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        memcpy((char *)part->scratch + i * word, &words[i], word);
    return true;
}
