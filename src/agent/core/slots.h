/* The pool of thread slots. A slot holds the memory of one thread, and passes to a new thread once
 * that one has ended. No key destructor marks the end, since later destructors may still allocate:
 * the kernel is asked instead. */
#ifndef PLUGPROF_AGENT_CORE_SLOTS_H
#define PLUGPROF_AGENT_CORE_SLOTS_H

#include "agent/core/thread.h"

/* Gives one of the calling thread's levels its memory, and a channel in the current session. NULL
 * if there is none to be had. The caller holds the link's lock. Changes errno. */
Thread *slots_open(Level *level);

/* In the child of a fork: the level's slot, which is in use, now belongs to the calling thread. */
void slots_inherit(const Level *level);

/* Whether no other running thread has a slot. This and the next need the link's lock. */
bool slots_are_all_mine(void);
/* After a move to another session: leaves no mapping through which the old one can be reached. */
void slots_abandon_channels(void);

/* Gives the memory of all threads back, for good. No other thread may be inside the agent. */
void slots_unmap_all(void);

#endif
