/* The functions of Windows that `check` watches, and what each does. */
#ifndef PLUGPROF_RECORDER_HOSTS_WINDOWS_FUNCTIONS_H
#define PLUGPROF_RECORDER_HOSTS_WINDOWS_FUNCTIONS_H

#include "recorder/hosts/hosts.h"
#include "wire/check.h"
#include "wire/windows_watch.h"

/* The most arguments that any of them takes. */
enum { WINDOWS_MOST_ARGUMENTS = 14 };

typedef struct {
    const char *names; /* an extended glob */
    WatchProbe probe;  /* without its row */
    const char *what;  /* what a handle is open on: "an event" */
    /* What it gives out belongs to its caller, and so to the system if a system DLL called it.
     * Callers with these traits only pass it on. */
    Traits passed_on_by;
    enum { HANDLE_OF_OBJECT, HANDLE_OF_KEY, HANDLE_OF_SOCKET } closer;
    bool is_required; /* of the loader's DLL: with no such function there is no verdict */
} WindowsFunction;

/* A row's number is its index. Row 0 is for heaps, whose functions have other probes. */
extern const WindowsFunction windows_functions[];
extern const unsigned windows_function_count;

/* Its row, or 0 if it has none. */
unsigned windows_function_row(const char *name);
/* Whether the system DLL with this file name may have any of them. */
bool windows_functions_may_be_in(const char *file);

#endif
