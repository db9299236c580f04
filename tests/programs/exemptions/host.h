#include "work.h"

/* Loses an entry of 40 bytes, which points to `data`. */
void host_register(void *data);
/* 56 bytes, which are the caller's to free. */
void *host_new_object(void);
void host_set_hook(void (*hook)(void));
