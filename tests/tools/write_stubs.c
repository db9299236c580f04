/* write_stubs LIBRARY STUBS: generates a probe's stub for each function of the library that can be
 * patched, and writes their code to the file STUBS. It prints the address at which that file
 * belongs, then each function's address, and whether it was patched. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "arch/probe.h"
#include "symbols/image.h"

typedef struct {
    const ImageSegment *segment;
    ProbeCode *code;
    GHashTable *seen;
    uint64_t next_stub;
    FILE *stubs;
} Job;

static bool find_start(void *image, uint64_t address, uint64_t *start)
{
    return image_function_start(image, address, start);
}

static bool add_stub(const ImageSymbol *symbol, void *data)
{
    Job *job = data;
    GeneratedProbe probe;

    if (!symbol->is_function || symbol->address - job->segment->address >= job->segment->size ||
        !g_hash_table_add(job->seen, GSIZE_TO_POINTER(symbol->address)))
        return true;

    const bool is_patched =
        !probe_code_check(job->code, symbol->address, symbol->size, false) &&
        probe_code_generate(job->code, symbol->address, job->next_stub, 0, &probe);
    printf("%" PRIx64 " %" PRIx64 " %d\n", symbol->address, symbol->size, is_patched);
    if (is_patched)
        job->next_stub += fwrite(probe.stub.code, 1, PROBE_CODE_SIZE, job->stubs);
    return true;
}

int main(int argc, char **argv)
{
    g_assert(argc == 3);

    g_autoptr(GMappedFile) file = g_mapped_file_new(argv[1], false, NULL);
    g_autoptr(Image) image = image_open(open(argv[1], O_RDONLY), NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const ImageFacts *facts = image_facts(image);
    Job job = { facts->segments, .seen = seen, (facts->end | 0xffff) + 1, fopen(argv[2], "w") };

    while (!job.segment->executable)
        job.segment++;
    job.code = probe_code_new(
        facts->arch, (uint8_t *)g_mapped_file_get_contents(file) + job.segment->file_offset,
        job.segment->file_size, job.segment->address, find_start, image);
    printf("%" PRIx64 "\n", job.next_stub);
    image_foreach_symbol(image, add_stub, &job);
    probe_code_free(job.code);
    return fclose(job.stubs);
}
