/* The words for a DLL's findings, where those of finding_kinds.def speak of Linux. */
#include "profile/verdict/kinds.h"

#define IN_DLL_MAIN "in the DLL's shutdown function, or in DllMain for DLL_PROCESS_DETACH"
#define REORDER_HELP                                                \
    "statics are destroyed in reverse order of construction. Call " \
    "DeleteCriticalSection only after the last code that enters the section has run"

/* clang-format off */
static const FindingKindInfo changes[FINDING_KIND_LIMIT] = {
    [FINDING_MAPPING] = { .noun = "VirtualAlloc region", .state = "left allocated",
        .label = "allocated", .help = "call VirtualFree with MEM_RELEASE " IN_DLL_MAIN },
    [FINDING_THREAD] = {
        .help = "stop it and wait for it in the DLL's shutdown function: DllMain cannot wait for a "
                "thread. Or have it hold a handle to the DLL, and end in FreeLibraryAndExitThread" },
    [FINDING_THREAD_INSIDE] = {
        .help = "before FreeLibrary, wait until the thread has ended or has left the DLL" },
    [FINDING_HANDLE] = { .noun = "LoadLibrary handle",
        .help = "call FreeLibrary on it in the DLL's shutdown function" },
    [FINDING_HOST_HANDLE] = { .noun = "LoadLibrary handle",
        .help = "call FreeLibrary on it in the DLL's shutdown function" },
    [FINDING_PINNED_SELF] = { .message = "it holds a handle to itself",
        .help = "call FreeLibrary on that handle as soon as it has served, and end any thread from "
                "_beginthreadex, which holds one: DllMain is not called while it is open" },
    [FINDING_PINNED_FOR_GOOD] = { .message = "it has pinned itself", .label = "pinned",
        .help = "call GetModuleHandleEx without GET_MODULE_HANDLE_EX_FLAG_PIN" },
    [FINDING_MUTEX_DESTROYED] = {
        .message = "the critical section in `{subject}` is entered after it was deleted,",
        .short_message = "a critical section is entered after it was deleted,",
        .label = "entered", .other_label = "deleted", .help = REORDER_HELP },
    [FINDING_MUTEX_FREED] = {
        .message = "a critical section is entered inside a block that has been freed,",
        .label = "entered", .other_label = "deleted",
        .help = "free the block only after the last code that enters the section has run" },
    [FINDING_DANGLING] = {
        .help = "unregister or replace the pointer " IN_DLL_MAIN ". If it cannot be taken back, "
                "pin the DLL with GetModuleHandleEx" },
    [FINDING_LIVE_OBJECT] = {
        .help = "destroy every object of the DLL's classes before FreeLibrary" },
};
/* clang-format on */

FindingKindInfo finding_kind_for_windows(FindingKind kind)
{
    const FindingKindInfo *change = &changes[kind];
    FindingKindInfo info = *finding_kind_info(kind);

    info.noun = change->noun ?: info.noun;
    info.state = change->state ?: info.state;
    info.message = change->message ?: info.message;
    info.short_message = change->short_message ?: info.short_message;
    info.label = change->label ?: info.label;
    info.other_label = change->other_label ?: info.other_label;
    info.help = change->help ?: info.help;
    return info;
}
