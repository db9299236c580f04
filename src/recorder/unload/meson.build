recorder_sources += files(
  'audit.c', 'checker.c', 'glibc_heap.c', 'graph.c', 'judge.c', 'leftovers.c', 'memory.c',
  'origin.c', 'pins.c', 'resources.c', 'roots.c', 'statics.c', 'thread_stacks.c', 'totals.c')
