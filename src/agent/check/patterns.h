/* The known bytes that the agent writes in and around blocks, and later finds changed.
 *
 * A padded block is followed by a pad. That of a plugin's block begins at its very end. That of a
 * host's begins where glibc's next chunk would, so a host that strays into its slack goes on as it
 * always has. */
#ifndef PLUGPROF_AGENT_CHECK_PATTERNS_H
#define PLUGPROF_AGENT_CHECK_PATTERNS_H

#include "agent/check/placement.h"
#include "agent/check/shadow.h"

enum { PLUGINS_PAD = 32, HOSTS_PAD = 16 };

/* How many bytes of the block its owner can use. */
static inline size_t pad_offset(BlockEntry entry)
{
    return entry.is_plugins || !entry.is_padded ? entry.size : placement_native_room(entry.size);
}

static inline size_t pad_size(BlockEntry entry)
{
    return !entry.is_padded ? 0 : entry.is_plugins ? PLUGINS_PAD : HOSTS_PAD;
}

void patterns_write_pad(char *block, BlockEntry entry);
/* Writes the pad, and takes a copy of the allocator's header. */
void patterns_seal(char *block, BlockEntry entry);
/* Each gives the first byte that has changed since, or NULL. */
const char *patterns_check_pad(const char *block, BlockEntry entry);
const char *patterns_check_header(const char *block, BlockEntry entry);
/* Puts the header back, since the allocator also reads it when it frees the block before. */
void patterns_mend_header(const char *block);
/* Whether both ends of the pad have changed, as when an overflow has gone on to the next block. */
bool patterns_is_overrun(const char *block, BlockEntry entry);

/* Once there is a plugin: keeps the addresses that poison stands for from being mapped. */
void patterns_reserve_poison(void);
bool patterns_is_poison(const void *pointer);
/* Fills a live block from offset `from` to its end. */
void patterns_fill_new(char *block, size_t from, size_t size);

/* For a block that enters the quarantine, in the state BLOCK_WAITING or BLOCK_POISONED. */
void patterns_fill_freed(char *block, BlockEntry entry);
/* Whether it has been written since. `*first` is the first byte that changed, or NULL if that is
 * not known. */
bool patterns_find_late_write(const char *block, BlockEntry entry, const char **first);

#endif
