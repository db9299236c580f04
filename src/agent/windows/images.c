/* Wine maps an image's header from its file, fills the sections in, and then protects them. So a
 * header is remembered when it is mapped, and the image is complete when a part of it becomes
 * executable. One that never does holds only data, and is of no interest. */
#include "agent/windows/images.h"

#include <string.h>

#include "agent/core/thread.h"
#include "agent/hooks/loader.h"
#include "agent/hooks/mappings.h"
#include "agent/probes/install.h"
#include "arch/windows.h"

enum { MAX_IMAGES = 4096 };

typedef struct {
    _Atomic uintptr_t start; /* 0 if the entry is vacant; set last */
    uint32_t size;
    bool is_loaded;
} MappedImage;

/* Wine's lock keeps writers apart. Other libraries' calls only search it. */
static MappedImage images[MAX_IMAGES];
static _Atomic unsigned used;

typedef struct {
    char signature[4];
    uint16_t machine, section_count;
    uint32_t unused[3];
    uint16_t optional_header_size, characteristics;
    uint8_t optional_header[56];
    uint32_t image_size;
} PeHeader;

static MappedImage *find_image(uintptr_t address)
{
    for (MappedImage *image = images; image < images + used; image++)
        if (image->start && address - image->start < image->size)
            return image;
    return NULL;
}

bool images_hold(uintptr_t address)
{
    return find_image(address);
}

/* A mapping past the end of its file cannot be read. */
static bool read_header(const char *file, size_t size, PeHeader *header)
{
    enum { OFFSET_PLACE = 0x3c };
    uint32_t offset;

    if (!system_can_read((uintptr_t)file) || memcmp(file, "MZ", 2) != 0)
        return false;
    memcpy(&offset, file + OFFSET_PLACE, sizeof offset);
    if ((uint64_t)offset + sizeof *header > page_ceil(size) ||
        !system_can_read(page_floor((uintptr_t)file + offset + sizeof *header - 1)))
        return false;
    memcpy(header, file + offset, sizeof *header);
    return memcmp(header->signature, "PE\0", sizeof header->signature) == 0;
}

/* A program is mapped before its DLLs. The threads of a 32-bit one run 64-bit DLLs too, but there
 * the register by which libc finds a thread's variables has another use. */
static void note_program(const PeHeader *header)
{
    enum { IS_DLL = 0x2000 };
    static bool has_seen_dll;

    has_seen_dll |= header->characteristics & IS_DLL;
    if (!has_seen_dll)
        probes_allow_windows(ARCH_RUNS_WINDOWS && header->machine == WINDOWS_MACHINE);
}

LISTEN(void, windows_file_mapped, (uintptr_t start, size_t size))
{
    MappedImage *image = images;
    PeHeader header;

    if (find_image(start) || !read_header((const char *)start, size, &header))
        return;
    while (image < images + used && image->start)
        image++;
    if (image == images + MAX_IMAGES) {
        link_note_missed(MISSED_EVENTS);
        return;
    }
    note_program(&header);
    image->size = header.image_size;
    image->is_loaded = false;
    image->start = start;
    used += image == images + used;
}

static void announce(uintptr_t start, size_t size, SyncCause cause)
{
    BLOCK_SIGNALS();
    Thread *thread = thread_enter();

    rules_forget(start, start + size);
    if (!thread)
        return;
    thread_forward_all();
    channel_note(&thread->channel,
                 &(Note){ cause == SYNC_LOADED ? NOTE_IMAGE_LOADED : NOTE_UNLOADED,
                          { .range = { start, size } } },
                 NO_STACK_SLOT);
    loader_synchronise(thread, cause);
    if (cause == SYNC_LOADED)
        probes_install(thread);
    thread_leave();
}

LISTEN(void, windows_code_protected, (uintptr_t start))
{
    KEEP_ERRNO();
    MappedImage *image = find_image(start);

    if (!image || image->is_loaded)
        return;
    image->is_loaded = true;
    announce(image->start, image->size, SYNC_LOADED);
    NOTIFY(dll_loaded, image->start, image->size);
}

static bool begins_within(const MappedImage *image, uintptr_t start, size_t size)
{
    return image->start && image->start - start < size;
}

LISTEN(void, windows_unmapping, (uintptr_t start, size_t size))
{
    for (MappedImage *image = images; image < images + used; image++)
        if (begins_within(image, start, size) && image->is_loaded)
            NOTIFY(dll_unloading, image->start);
}

LISTEN(void, windows_unmapped, (uintptr_t start, size_t size))
{
    KEEP_ERRNO();

    for (MappedImage *image = images; image < images + used; image++) {
        if (!begins_within(image, start, size))
            continue;

        const uintptr_t base = atomic_exchange(&image->start, 0);
        if (!image->is_loaded)
            continue;
        probes_forget(base, base + image->size);
        announce(base, image->size, SYNC_UNLOADED);
        NOTIFY(dll_unloaded, base);
    }
}
