/* A profile by name: its modules merged into libraries, and its frames into functions, so that
 * several loads, builds or machines count as one. */
#ifndef PLUGPROF_PROFILE_NAMES_H
#define PLUGPROF_PROFILE_NAMES_H

#include "profile/profile.h"

/* Number 0 stands for no library. */
typedef struct {
    const char *name; /* the file name; the path, where one recording has two files of that name */
    const char *path;
} Library;

/* Number 0 stands for no function. */
typedef struct {
    const char *name;
    const char *symbol; /* mangled, or "" */
    uint32_t library;
    uint32_t namesake; /* the first function of this name, in any library */
    bool is_wrapper;   /* of an allocator, by its name */
} Function;

/* One function at one frame. A frame has one, and another for each call inlined there. */
typedef struct {
    const char *file; /* or "" */
    uint32_t line;
    uint32_t function;
    uint32_t frame;
    bool is_inlined;
    bool is_standard; /* in the standard library of C++ or Rust */
    bool is_unnamed;  /* its function has no symbol */
} SourceSite;

typedef struct {
    GArray *libraries;           /* Library */
    GArray *functions;           /* Function */
    GArray *sites;               /* SourceSite */
    uint32_t *library_of_module; /* by module number */
    uint32_t *first_site;        /* frame N has sites first_site[N] to first_site[N + 1] - 1,
                                    innermost first */
    GStringChunk *text;
} Names;

/* Valid while `profile` lives and does not change. */
Names *names_new(const Profile *profile);
void names_free(Names *names);

static inline const Library *names_library(const Names *names, uint32_t number)
{
    return &g_array_index(names->libraries, Library, number);
}

static inline const Function *names_function(const Names *names, uint32_t number)
{
    return &g_array_index(names->functions, Function, number);
}

static inline const SourceSite *names_site(const Names *names, uint32_t number)
{
    return &g_array_index(names->sites, SourceSite, number);
}

/* For each site, the first site on the same line of the same function. Free with g_free(). */
uint32_t *names_find_lines(const Names *names);

/* Marks the functions that a user means by `pattern`: those whose name, short name, last part or
 * symbol it equals or matches as a glob. By function number; free with g_free(). NULL if there are
 * none. */
bool *names_match_functions(const Names *names, const char *pattern);

/* The function whose machine code holds the frame, and not one that is inlined into it. */
static inline uint32_t names_outermost_function(const Names *names, uint32_t frame)
{
    return names_site(names, names->first_site[frame + 1] - 1)->function;
}

#endif
