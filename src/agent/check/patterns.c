#include "agent/check/patterns.h"

#include <string.h>

#include "arch/native.h"
#include "wire/misuse.h"

/* Neither 0 nor text, which overflows mostly write, and no heap's address in 32 bits. */
enum { PAD_BYTE = 0xfd };
/* glibc keeps a freed block of up to CACHED_SIZE bytes on a list, through its first two words. */
enum { WORD = sizeof(uintptr_t), CACHED_SIZE = 1016, LIST_LINKS = 2 * WORD };

#define LAYOUT poison_layout(WORD)

static const unsigned char whole_pad[PLUGINS_PAD] = { [0 ... PLUGINS_PAD - 1] = PAD_BYTE };

static const char *first_difference(const char *bytes, const void *expected, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != ((const char *)expected)[i])
            return bytes + i;
    return NULL;
}

void patterns_write_pad(char *block, BlockEntry entry)
{
    memset(block + pad_offset(entry), PAD_BYTE, pad_size(entry));
}

/* A padded block covers a second granule, whose entry is free to hold the copy. */
void patterns_seal(char *block, BlockEntry entry)
{
    if (!entry.is_padded)
        return;
    patterns_write_pad(block, entry);

    ShadowSlot *spare = shadow_claim((uintptr_t)block + SHADOW_GRANULE, false);
    if (spare)
        shadow_write(spare, (BlockEntry){ placement_header(block) & SHADOW_SPARE_MASK });
}

const char *patterns_check_pad(const char *block, BlockEntry entry)
{
    const char *pad = block + pad_offset(entry);

    return memcmp(pad, whole_pad, pad_size(entry)) == 0
               ? NULL
               : first_difference(pad, whole_pad, pad_size(entry));
}

const char *patterns_check_header(const char *block, BlockEntry entry)
{
    if (!entry.is_padded || !placement_is_glibc)
        return NULL;

    const size_t copy = shadow_read(shadow_find((uintptr_t)block + SHADOW_GRANULE)).bits;
    const size_t changed = copy ? copy ^ placement_header(block) : 0;
    return changed ? block - WORD + __builtin_ctzl(changed) / 8 : NULL;
}

void patterns_mend_header(const char *block)
{
    placement_restore_header(block,
                             shadow_read(shadow_find((uintptr_t)block + SHADOW_GRANULE)).bits);
}

bool patterns_is_overrun(const char *block, BlockEntry entry)
{
    const unsigned char *pad = (const unsigned char *)block + pad_offset(entry);

    return entry.is_padded && pad[0] != PAD_BYTE && pad[pad_size(entry) - 1] != PAD_BYTE;
}

/* In 64 bits the range is a terabyte, which would break a limit on the address space, and nothing
 * is placed there unless it asks to be. */
void patterns_reserve_poison(void)
{
    KEEP_ERRNO();

    if (WORD == 8)
        return;

    const size_t size = (size_t)poison_span(LAYOUT);
    const long start = system_call(ARCH_SYS_MMAP, (uintptr_t)LAYOUT.base, size, PROT_NONE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
    if (start != -1 && (uintptr_t)start != LAYOUT.base)
        system_call(SYS_munmap, start, size);
}

bool patterns_is_poison(const void *pointer)
{
    return poison_near(LAYOUT, (uintptr_t)pointer) == (uintptr_t)pointer;
}

static void fill(char *block, size_t from, size_t size, bool is_freed)
{
    const uintptr_t word = (uintptr_t)poison_word(LAYOUT, (uintptr_t)block, is_freed);

    for (; from % WORD && from < size; from++)
        block[from] = ((const char *)&word)[from % WORD];
    for (; from + WORD <= size; from += WORD)
        memcpy(block + from, &word, WORD);
    for (; from < size; from++)
        block[from] = ((const char *)&word)[from % WORD];
}

void patterns_fill_new(char *block, size_t from, size_t size)
{
    fill(block, from, size, false);
}

/* A host's freed block loses only what glibc would have overwritten. */
static size_t poisoned_size(BlockEntry entry)
{
    if (entry.state == BLOCK_POISONED)
        return pad_offset(entry);
    return entry.is_padded && entry.size <= CACHED_SIZE ? LIST_LINKS : 0;
}

static uintptr_t checksum(const char *block, size_t size)
{
    uintptr_t sum = 0, sum_of_sums = 0, word;

    for (size_t at = 0; at < size; at += WORD) {
        memcpy(&word, block + at, WORD);
        sum += word;
        sum_of_sums += sum;
    }
    return sum ^ sum_of_sums << 1;
}

/* The pad has been checked by now, and the checksum of what a block keeps takes its place. */
void patterns_fill_freed(char *block, BlockEntry entry)
{
    fill(block, 0, poisoned_size(entry), true);
    if (entry.state == BLOCK_WAITING && entry.is_padded)
        memcpy(block + pad_offset(entry), &(uintptr_t){ checksum(block, pad_offset(entry)) }, WORD);
}

bool patterns_find_late_write(const char *block, BlockEntry entry, const char **first)
{
    const uintptr_t word = (uintptr_t)poison_word(LAYOUT, (uintptr_t)block, true);
    const size_t size = poisoned_size(entry);
    size_t at = 0;

    while (at + WORD <= size && memcmp(block + at, &word, WORD) == 0)
        at += WORD;
    *first = first_difference(block + at, &word, size - at < WORD ? size - at : WORD);
    if (*first || !entry.is_padded)
        return *first;
    if (entry.state == BLOCK_POISONED)
        return (*first = patterns_check_pad(block, entry));
    return memcmp(block + pad_offset(entry), &(uintptr_t){ checksum(block, pad_offset(entry)) },
                  WORD) != 0;
}
