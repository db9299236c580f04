/* What /proc tells about a process. Every call fails quietly once the process is gone. */
#ifndef PLUGPROF_RECORDER_OS_PROCFS_H
#define PLUGPROF_RECORDER_OS_PROCFS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint64_t start, end;
    uint64_t offset;
    uint64_t inode;   /* 0 for anonymous memory */
    const char *path; /* as the process sees it, "[vdso]" and the like, or "" */
    int protection;   /* PROT_ flags */
    bool shared;
} Mapping;

/* Mappings in address order, with the heap as one; or NULL. The array owns the paths. */
GArray *procfs_mappings(pid_t pid);
/* Parses one line of the maps file. The caller frees the path. */
Mapping procfs_parse_mapping(char *line);
/* The pid_t of each thread, or NULL. */
GArray *procfs_threads(pid_t pid);
bool procfs_has_thread(pid_t pid, pid_t tid);
/* Each open descriptor's number -> its inode, with direct keys and values. */
GHashTable *procfs_descriptors(pid_t pid);
/* The pid_t of each child, or NULL. */
GArray *procfs_children(pid_t pid);
/* The pid_t of each process, or NULL. */
GArray *procfs_processes(void);
/* Whether `pid` is `ancestor`, or one of its descendants. */
bool procfs_descends_from(pid_t pid, pid_t ancestor);
/* False once its last thread has exited, whether or not it has been waited for. */
bool procfs_is_running(pid_t pid);

/* These read /proc/PID/`name`. A tid serves as `pid` too. */

/* A descriptor that closes on exec, or -1 with errno set. */
int procfs_open(pid_t pid, const char *name, int flags);
/* The contents, or NULL. `size` may be NULL. */
char *procfs_read(pid_t pid, const char *name, size_t *size);
/* The target of a link such as "exe", or NULL. */
char *procfs_read_link(pid_t pid, const char *name);
/* The strings of "cmdline" or "environ", or NULL. */
GStrv procfs_read_strings(pid_t pid, const char *name);
/* The last number on the line `key` of the status file, such as "PPid" or "NSpid"; else -1. */
long procfs_status_number(pid_t pid, const char *key);
/* A field of the stat file, counted from 1 as in proc(5), from the fourth on; else -1. */
int64_t procfs_stat_number(pid_t pid, unsigned field);
/* Where that field starts in the text of such a file, from the third on; or NULL. */
const char *procfs_stat_field(const char *stat, unsigned field);
/* The words of the command line, joined by spaces; or NULL. */
char *procfs_command(pid_t pid);
/* The thread's name, or NULL. */
char *procfs_thread_name(pid_t tid);

/* A descriptor for procfs_read_memory(), or -1. After an exec a new one is needed. */
int procfs_open_memory(pid_t pid);
/* Returns how many bytes could be read, up to the first unreadable page. */
size_t procfs_read_memory(int memory, uint64_t address, size_t size, void *buffer);

#endif
