/* A host with a JIT of its own. It runs the same code at one address as `first` and then as
 * `second`, and names it in the way that its argument says. Each run allocates once. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "specimen.h"

typedef void Generated(void (*callee)(void));

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };

static FRAME void work(void)
{
    /* The agent goes on using a stack that it knows until the recorder has seen the new name. */
    SPIN_MS(150);

    void *block = malloc(100);

    ESCAPE(block);
    SPIN_MS(150);
    free(block);
}

static FILE *open_jitdump(const char *path)
{
    const uint32_t header[10] = { 0x4a695444, 1, sizeof header };
    FILE *file = fopen(path, "w+");

    REQUIRE(file && fwrite(header, sizeof header, 1, file) == 1 && fflush(file) == 0);
    REQUIRE(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) != MAP_FAILED);
    return file;
}

static void write_load(FILE *file, const void *address, const char *name)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);

    struct {
        uint32_t kind, size;
        uint64_t time, process, vma, address, code_size, index;
        char name[16];
    } load = { .size = sizeof load,
               .time = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec,
               .address = (uintptr_t)address,
               .code_size = sizeof code };

    REQUIRE(snprintf(load.name, sizeof load.name, "%s", name) > 0);
    REQUIRE(fwrite(&load, sizeof load, 1, file) == 1);
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    const int is_dump = strcmp(way, "jitdump") == 0;
    char path[64];
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(page != MAP_FAILED);
    REQUIRE(snprintf(path, sizeof path, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid()) >
            0);
    puts(path);

    FILE *file = is_dump ? open_jitdump(path) : fopen(path, "w");

    REQUIRE(file);
    memcpy(page, code, sizeof code);
    for (int run = 0; run < 2; run++) {
        const char *name = run == 0 ? "first" : "second";

        if (is_dump)
            write_load(file, page, name);
        else if (strcmp(way, "nameless") != 0)
            REQUIRE(fprintf(file, "%p %zx %s\n", page, sizeof code, name) > 0);
        if (strcmp(way, "buffered") != 0)
            REQUIRE(fflush(file) == 0);
        ((Generated *)page)(work);
    }
    return 0;
}
