/* What is known of particular hosts, runtimes and libraries. Other code asks for a trait, and names
 * none of them. */
#ifndef PLUGPROF_RECORDER_HOSTS_HOSTS_H
#define PLUGPROF_RECORDER_HOSTS_HOSTS_H

#include "symbols/image.h"

/* Of a module. */
typedef enum {
    TRAIT_LIBC = 1 << 0,      /* glibc's libc itself */
    TRAIT_LIBC_PART = 1 << 1, /* that, or a library that glibc 2.34 merged into it */
    TRAIT_LOADER = 1 << 2,    /* glibc's ld.so */
    TRAIT_EXPORTS_MALLOC = 1 << 3,
    /* It keeps no descriptor, thread or mapping for itself: what it makes is its caller's. */
    TRAIT_ACTS_FOR_CALLER = 1 << 4,
    TRAIT_SKIPPED_AS_SOURCE = 1 << 5, /* its caller says more about where a block came from */
    /* It remembers where libraries were, and checks before it uses that. */
    TRAIT_KEEPS_STALE_ADDRESSES = 1 << 6,
    TRAIT_REFILLS_STATICS = 1 << 7, /* it sets its pointers to plugins anew before it uses them */
    /* It looks each return address up in tables of its own, and aborts at one of ours. */
    TRAIT_OWN_UNWINDER = 1 << 8,
    TRAIT_NEVER_PLUGIN = 1 << 9,
    TRAIT_OPENED_BY_HOST = 1 << 10, /* no plugin, unless the command line names it */
    /* A small launcher opens it as the real host. After a plugin it stays a plugin, since that
     * plugin may have opened it. */
    TRAIT_OPENED_BY_LAUNCHER = 1 << 11,
    TRAIT_IN_RUNTIME_FOLDER = 1 << 12, /* the folder above its own has the runtime's libraries */
    TRAIT_OBEYS_JIT_SWITCHES = 1 << 13,
    TRAIT_ACQUIRES_NOTHING = 1 << 14, /* its functions only compute */
    /* At exit it drops its garbage-collected heap, and frees nothing that the objects own. */
    TRAIT_ABANDONS_OBJECTS = 1 << 15,
    /* Its objects begin with a 32-bit count of references, and have their type in the second word.
     * It never frees one whose count is IMMORTAL_COUNT or more. */
    TRAIT_IMMORTAL_OBJECTS = 1 << 16,
    /* A program that unloads plugins only to load them again, or as it shuts down. */
    TRAIT_UNLOADS_AT_SHUTDOWN = 1 << 17,
    /* A DLL or program that stands in for one of Windows. It is never a plugin, nor a plugin's
     * dependency. */
    TRAIT_SYSTEM_DLL = 1 << 18,
    TRAIT_WINDOWS_LOADER = 1 << 19, /* ntdll.dll */
    /* The ELF library that maps a process's PE files and carries out their system calls. */
    TRAIT_WINDOWS_UNIX_SIDE = 1 << 20,
    TRAIT_RUNS_SCRIPTS = 1 << 21,      /* an interpreter or a managed runtime */
    TRAIT_CALLS_FOR_SCRIPTS = 1 << 22, /* a foreign-function interface */
    TRAIT_WINDOWS_API = 1 << 23,     /* it has the functions that programs call, above the loader */
    TRAIT_WINDOWS_RUNTIME = 1 << 24, /* a runtime for C or C++ */
} Traits;

#define IMMORTAL_COUNT (UINT32_C(1) << 31)
#define LIBC_SONAME "libc.so.6"
#define OWN_UNWINDER_RUNTIMES "Go or OCaml"

/* A module has `traits` if it fits the one sign that is set. Globs are extended ones, and ignore
 * the case of a DLL's name. */
typedef struct {
    Traits traits;
    const char *file;   /* a glob for the file name; with a slash, for the path */
    const char *soname; /* a glob */
    const char *symbol, *exported_symbol;
    const char *mark; /* a glob for that of a PE file */
} ModuleSign;

/* With no `topic`, `word` is the variable's value, unless the user asks for the files already. Else
 * it is appended, unless the value matches that regular expression: the user has then set the
 * switch, one way or the other. */
typedef struct {
    const char *variable, *word, *topic;
    const char *separator; /* NULL is a space */
} EnvironmentSwitch;

enum { MAX_SIGNS = 8, MAX_SWITCHES = 4 };

/* How a runtime is asked for the files that name its generated code. Arrays end in an empty one. */
typedef struct {
    const char *variables; /* a regular expression for a NAME=VALUE that asks for the files */
    const char *arguments; /* the same for a word of the command line, or NULL */
    /* What is missed without the switches. Only for those that can harm a host, and so wait for
     * --jit. */
    const char *advice;
    const char *logs; /* a glob for its logs in the working folder; PID is the process id */
    EnvironmentSwitch environment[MAX_SWITCHES + 1];
    bool (*can_use_environment)(void); /* NULL if it always can */
    /* Words for right after the program, where the user's own options override them. */
    const char *commands[2][MAX_SWITCHES + 1];
    /* The index of those to use, or -1. `is_asked` if the runtime is in the RuntimeSet. */
    int (*choose_command)(const char *program, bool is_asked);
} JitSwitches;

typedef struct {
    const char *name; /* for --jit */
    ModuleSign signs[MAX_SIGNS];
    const JitSwitches *jit;
    /* A regular expression for the command lines of programs that it starts for its own needs. */
    const char *services;
} KnownHost;

/* At most 32, so that a set of them is a bit for each index. */
extern const KnownHost known_hosts[];
extern const unsigned known_host_count;
extern const JitSwitches jvm_switches, node_switches;

/* The host by which the file has any of `traits`, or NULL. With no `image`, only the path counts.
 * For a Module, module_has() remembers the answer. */
const KnownHost *known_host_with(Traits traits, Image *image, const char *path);

/* Whether the command line is that of a known host's service. */
bool is_known_service(const char *command);
/* Whether a Windows function only passes a request on to a heap or to VirtualAlloc. */
bool is_windows_allocator(const char *function);
/* Whether every stack of Windows code that has a frame of this function ends there. */
bool is_windows_thread_start(const char *function);

#endif
