#include "arch/call_names.h"

#include <asm/unistd.h>

#define __NR_socketcall (-1) /* no 64-bit architecture has it */

const int native_call_numbers[] = { FOR_EACH_CALL_NAME(CALL_NUMBER) };
