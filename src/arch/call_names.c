#include "arch/call_names.h"

#include <asm/unistd.h>

/* No 64-bit architecture has these. */
#define __NR_socketcall (-1)
#define __NR_ipc (-1)
#define __NR_rt_sigtimedwait_time64 (-1)

#ifndef __NR_epoll_wait
#define __NR_epoll_wait (-1)
#endif

const int native_call_numbers[] = { FOR_EACH_CALL_NAME(CALL_NUMBER) };
