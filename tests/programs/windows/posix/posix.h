/* Just enough of POSIX, in terms of Windows, for the specimens and the twins to become DLLs. The
 * other headers of this folder lead here. */
#ifndef WINDOWS_POSIX_H
#define WINDOWS_POSIX_H

#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <io.h>
#include <unistd.h>
#include <windows.h>

#define O_CLOEXEC 0
#define open(dev_null, flags) _open("NUL", flags)
#define pause() Sleep(INFINITE)

#define MAP_FAILED NULL
#define mmap(address, size, ...) VirtualAlloc(address, size, MEM_COMMIT, PAGE_READWRITE)
#define munmap(address, size) VirtualFree(address, 0, MEM_RELEASE)

#define dlopen(path, flags) LoadLibraryA(path)
#define dlsym(library, name) (void *)GetProcAddress((HMODULE)(library), name)
#define dlclose(library) !FreeLibrary((HMODULE)(library))

typedef DWORD pthread_key_t;
#define pthread_key_create(key, destructor) ((*(key) = FlsAlloc(destructor)) == FLS_OUT_OF_INDEXES)
#define pthread_key_delete FlsFree

typedef CRITICAL_SECTION pthread_mutex_t;
#define pthread_mutex_init(mutex, attributes) InitializeCriticalSection(mutex)
#define pthread_mutex_destroy DeleteCriticalSection
#define pthread_mutex_lock(mutex) (EnterCriticalSection(mutex), 0)
#define pthread_mutex_unlock LeaveCriticalSection

typedef HANDLE pthread_t;
#define pthread_create(thread, attributes, routine, argument) \
    !(*(thread) =                                             \
          CreateThread(NULL, 0, (LPTHREAD_START_ROUTINE)(void *)(routine), argument, 0, NULL))
#define pthread_join(thread, result) (WaitForSingleObject(thread, INFINITE), CloseHandle(thread))

/* It needs no handle, and no setting up. */
typedef struct {
    SRWLOCK lock;
    CONDITION_VARIABLE posted;
    unsigned count;
} sem_t;

static inline void sem_post(sem_t *semaphore)
{
    AcquireSRWLockExclusive(&semaphore->lock);
    semaphore->count++;
    ReleaseSRWLockExclusive(&semaphore->lock);
    WakeConditionVariable(&semaphore->posted);
}

/* A macro, so that the thread waits in its caller. It must not wake by itself: that may be gone. */
#define sem_wait(semaphore)                                                                   \
    do {                                                                                      \
        AcquireSRWLockExclusive(&(semaphore)->lock);                                          \
        while (!(semaphore)->count)                                                           \
            SleepConditionVariableSRW(&(semaphore)->posted, &(semaphore)->lock, INFINITE, 0); \
        (semaphore)->count--;                                                                 \
        ReleaseSRWLockExclusive(&(semaphore)->lock);                                          \
    } while (0)

#endif
