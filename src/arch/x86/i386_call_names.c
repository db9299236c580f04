#include <asm/unistd_32.h>

#include "arch/x86/tables.h"

/* libc uses the later forms of these. */
#undef __NR_clock_gettime
#undef __NR_mmap
#undef __NR_fstat
#undef __NR_geteuid
#undef __NR_sendfile
#define __NR_clock_gettime __NR_clock_gettime64
#define __NR_mmap __NR_mmap2
#define __NR_fstat __NR_fstat64
#define __NR_geteuid __NR_geteuid32
#define __NR_sendfile __NR_sendfile64
#define __NR_newfstatat __NR_fstatat64
#define __NR_semtimedop __NR_semtimedop_time64
#define __NR_accept (-1)

const int i386_call_numbers[] = { FOR_EACH_CALL_NAME(CALL_NUMBER) };
