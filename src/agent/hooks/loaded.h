/* Reads and patches a module as the loader has mapped it. The caller keeps it loaded. */
#ifndef PLUGPROF_AGENT_HOOKS_LOADED_H
#define PLUGPROF_AGENT_HOOKS_LOADED_H

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t bias;
    uintptr_t start, end;
    const ElfW(Phdr) * headers;
    unsigned header_count;
} LoadedModule;

LoadedModule loaded_module(uintptr_t bias, const ElfW(Phdr) * headers, unsigned header_count);
/* The shared library whose ELF header is at `base`. */
LoadedModule loaded_library(uintptr_t base);

/* False if none holds `address`. Takes the lock of the loader's list. */
bool loaded_module_at(uintptr_t address, LoadedModule *module);

static inline bool loaded_holds(const LoadedModule *module, uintptr_t address)
{
    return address - module->start < module->end - module->start;
}

/* An entry of the dynamic section, or else the one that ends it. */
const ElfW(Dyn) * loaded_entry(const LoadedModule *module, long tag);
/* Its contents, as a number or as an address. 0 or NULL if there is none. */
uintptr_t loaded_value(const LoadedModule *module, long tag);
const void *loaded_address(const LoadedModule *module, long tag);

/* Whether it has the loader bring in a library with the file name of `path`. */
bool loaded_needs(const LoadedModule *module, const char *path);

/* Also into a page that is read-only. False if the system refuses to unlock that. */
bool loaded_write(const LoadedModule *module, uintptr_t address, uintptr_t value);

/* The library at `address`. NULL also while a dlopen has yet to relocate it. Before glibc 2.35
 * it takes the lock of dlopen, and so waits for constructors and destructors in other threads. Call
 * it only at start-up, in the load hook or in dlclose; elsewhere there is modules_hold(). */
struct link_map *loaded_map_at(uintptr_t address);

#endif
