#include "recorder/features/unload/thread_keys.h"

/* glibc keeps a thread's values in groups. Each value follows the sequence number that its key had
 * when it was set. That number starts at 0, and grows by one at each creation and each deletion. */
enum { KEYS = 1024, KEYS_PER_GROUP = 32, WORDS_PER_KEY = 2, SEARCHED_BYTES = 4096 };

typedef struct {
    uint32_t deletions;
    bool is_deleted;
} Key;

struct ThreadKeys {
    unsigned end; /* no key from here on was ever deleted */
    Key keys[KEYS];
};

ThreadKeys *thread_keys_new(void)
{
    return g_new0(ThreadKeys, 1);
}

void thread_keys_free(ThreadKeys *keys)
{
    g_free(keys);
}

void thread_keys_note_created(ThreadKeys *keys, uint64_t key)
{
    if (key < KEYS)
        keys->keys[key].is_deleted = false;
}

void thread_keys_note_deleted(ThreadKeys *keys, uint64_t key)
{
    if (key >= KEYS || keys->keys[key].is_deleted)
        return;
    keys->keys[key].deletions++;
    keys->keys[key].is_deleted = true;
    keys->end = MAX(keys->end, (unsigned)key + 1);
}

/* The descriptor has the first group, and directly after it the array of pointers to all groups. So
 * that array is found by its first element, whatever the layout of this release. 0 if it is not. */
uint64_t thread_keys_find_groups(Memory *memory, uint64_t pthread)
{
    const uint64_t word = memory_source(memory)->word_size;

    for (uint64_t address = pthread; address < pthread + SEARCHED_BYTES; address += word)
        if (memory_word(memory, address) == address - word * WORDS_PER_KEY * KEYS_PER_GROUP)
            return address;
    return 0;
}

void thread_keys_find_dead(const ThreadKeys *keys, Memory *memory, uint64_t pthread,
                           GHashTable *dead)
{
    const uint64_t word = memory_source(memory)->word_size;
    const uint64_t groups = keys->end ? thread_keys_find_groups(memory, pthread) : 0;
    uint64_t group = 0;

    for (unsigned number = 0; groups && number < keys->end; number++) {
        const Key *key = &keys->keys[number];

        if (number % KEYS_PER_GROUP == 0)
            group = memory_word(memory, groups + number / KEYS_PER_GROUP * word);
        if (!group || !key->deletions)
            continue;

        const uint64_t entry = group + word * WORDS_PER_KEY * (number % KEYS_PER_GROUP);
        if (key->is_deleted || memory_word(memory, entry) < UINT64_C(2) * key->deletions)
            g_hash_table_add(dead, (void *)(entry + word));
    }
}
