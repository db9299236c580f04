#include "recorder/features/unload/threads/thread_keys.h"

#include "recorder/features/unload/process_check.h"

/* glibc keeps a thread's values in groups. Each value follows the sequence number that its key had
 * when it was set. That number starts at 0, and grows by one at each creation and each deletion. */
enum { KEYS = 1024, KEYS_PER_GROUP = 32, WORDS_PER_KEY = 2, SEARCHED_BYTES = 4096 };

typedef struct {
    uint32_t deletions;
    bool is_deleted;
} KeyHistory;

struct ThreadKeys {
    unsigned end; /* no key from here on was ever deleted */
    KeyHistory keys[KEYS];
};

static void start_check(ProcessCheck *check)
{
    check->thread_keys = check_new_state(check, sizeof(ThreadKeys));
}

static void note_key(ProcessCheck *check, Thread *thread G_GNUC_UNUSED, const AgentNote *note)
{
    const ResourceNote *resource = &note->payload.resource;
    const bool is_deleted = note->kind == NOTE_RELEASED;
    ThreadKeys *keys = check->thread_keys;

    if (resource->kind != RESOURCE_KEY || resource->id >= KEYS)
        return;

    KeyHistory *key = &keys->keys[resource->id];
    key->deletions += is_deleted && !key->is_deleted;
    key->is_deleted = is_deleted;
    if (is_deleted)
        keys->end = MAX(keys->end, (unsigned)resource->id + 1);
}

/* The descriptor has the first group, and directly after it the array of pointers to all groups. So
 * that array is found by its first element, whatever the layout of this release. 0 if it is not. */
uint64_t thread_keys_find_groups(MemoryReader *memory, uint64_t pthread)
{
    const uint64_t word = memory_source(memory)->word_size;

    for (uint64_t address = pthread; address < pthread + SEARCHED_BYTES; address += word)
        if (memory_word(memory, address) == address - word * WORDS_PER_KEY * KEYS_PER_GROUP)
            return address;
    return 0;
}

void thread_keys_find_dead(const ThreadKeys *keys, MemoryReader *memory, uint64_t pthread,
                           GHashTable *dead)
{
    const uint64_t word = memory_source(memory)->word_size;
    const uint64_t groups = keys->end ? thread_keys_find_groups(memory, pthread) : 0;
    uint64_t group = 0;

    for (unsigned number = 0; groups && number < keys->end; number++) {
        const KeyHistory *key = &keys->keys[number];

        if (number % KEYS_PER_GROUP == 0)
            group = memory_word(memory, groups + number / KEYS_PER_GROUP * word);
        if (!group || !key->deletions)
            continue;

        const uint64_t entry = group + word * WORDS_PER_KEY * (number % KEYS_PER_GROUP);
        if (key->is_deleted || memory_word(memory, entry) < UINT64_C(2) * key->deletions)
            g_hash_table_add(dead, (void *)(entry + word));
    }
}

const CheckHandlers thread_keys_check = {
    .start = start_check,
    .note[NOTE_ACQUIRED] = note_key,
    .note[NOTE_RELEASED] = note_key,
};
