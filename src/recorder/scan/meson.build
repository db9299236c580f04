uses = [recorder_agent]
sources = files(
  'block_lookup.c',
  'foreign_heap.c',
  'glibc_heap.c',
  'graph.c',
  'heartbeat.c',
  'memory.c',
  'whole_search.c',
)
