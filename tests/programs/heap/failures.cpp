// Allocations that fail, and what a program may rely on around them. One block of 300 bytes stays.
#include <cerrno>
#include <new>

#include "work.h"

static volatile size_t too_much = SIZE_MAX - 4096;

ALLOCATING_FUNCTION(allocate_afterwards)

extern "C" FRAME void fail_in_c()
{
    void *volatile kept = malloc(300);
    void *volatile failed = malloc(too_much);

    REQUIRE(!failed && errno == ENOMEM);
    failed = calloc(too_much, too_much);
    REQUIRE(!failed);
    failed = realloc(kept, too_much);
    REQUIRE(!failed);
}

static void fail_in_cxx()
{
    void *volatile block = operator new(too_much, std::nothrow);

    REQUIRE(!block);
    try {
        block = operator new(too_much);
    } catch (const std::bad_alloc &) {
        return;
    }
    REQUIRE(!"operator new returned");
}

int main()
{
    fail_in_c();
    fail_in_cxx();

    errno = EDOM;
    allocate_afterwards(100000);
    REQUIRE(errno == EDOM);
}
