/* Functions whose results depend on their return address, and some that only look as if they did.
 * Its RUNPATH leads to libhelper.so and libbackend.so. */
#include <dlfcn.h>
#include <string.h>

#include "specimen.h"

const void *helper_return_address(void);

static void *(*volatile open_pointer)(const char *, int);
static size_t (*volatile length_pointer)(const char *) = strlen;
static volatile int work;

#define LOCAL __attribute__((visibility("hidden"))) FRAME

LOCAL const void *reads_in_leaf(void)
{
    work++;
    return __builtin_return_address(0);
}

LOCAL const void *reads_in_frame(size_t size)
{
    char buffer[size];

    ESCAPE(buffer);
    return __builtin_return_address(0);
}

LOCAL const void *jumps_to_reader(void)
{
    work++;
    return reads_in_leaf();
}

LOCAL const void *jumps_to_other_library(void)
{
    work++;
    return helper_return_address();
}

LOCAL void *jumps_to_dlsym(const char *name)
{
    work++;
    return dlsym(RTLD_DEFAULT, name);
}

LOCAL void *opens_by_pointer(const char *name, int flags)
{
    work++;
    return open_pointer(name, flags);
}

LOCAL size_t measures_by_pointer(const char *text)
{
    work++;
    return length_pointer(text);
}

LOCAL void *jumps_to_malloc(size_t size)
{
    work++;
    return malloc(size);
}

LOCAL int is_ours(const void *address)
{
    Dl_info place;

    return dladdr(address, &place) && strstr(place.dli_fname, "readers");
}

EXPORT void plugin_main(void)
{
    open_pointer = dlopen;
    REQUIRE(is_ours(reads_in_leaf()));
    REQUIRE(is_ours(reads_in_frame(100)));
    REQUIRE(is_ours(jumps_to_reader()));
    REQUIRE(is_ours(jumps_to_other_library()));
    REQUIRE(jumps_to_dlsym("plugin_main"));
    REQUIRE(opens_by_pointer("libbackend.so", RTLD_NOW));
    REQUIRE(measures_by_pointer("four") == 4);
    free(jumps_to_malloc(10));
    ESCAPE(&work);
}
