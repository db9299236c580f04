/* The order in which statics and mutexes die. */
#ifndef PLUGPROF_AGENT_CHECK_TEARDOWN_H
#define PLUGPROF_AGENT_CHECK_TEARDOWN_H

/* Around dlclose. In between, and from an exit's first destructor on, locks get a closer look. */
void teardown_begin(void);
void teardown_end(void);

/* How many dlclose calls the calling thread is inside. */
unsigned teardown_depth(void);

#endif
