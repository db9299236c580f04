/* How --guard uses userfaultfd, with the values that older kernel headers lack. */
#ifndef PLUGPROF_WIRE_USERFAULT_H
#define PLUGPROF_WIRE_USERFAULT_H

#include <fcntl.h>
#include <linux/userfaultfd.h>

enum {
    /* UFFD_USER_MODE_ONLY. It needs no privilege, and the recorder's own reads cannot block. */
    USERFAULT_FLAGS = O_CLOEXEC | O_NONBLOCK | 1,
    /* UFFD_FEATURE_EXACT_ADDRESS, of Linux 5.18. */
    USERFAULT_FEATURES = UFFD_FEATURE_THREAD_ID | 1 << 11,
};

#endif
