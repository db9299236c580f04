uses = [recorder_agent, recorder_processes]
sources = files(
  'checker.c',
  'fiber_stacks.c',
  'glibc_heap.c',
  'graph.c',
  'heartbeat.c',
  'leak_scan.c',
  'leftovers.c',
  'memory.c',
  'origin.c',
  'pins.c',
  'process_check.c',
  'resources.c',
  'roots.c',
  'statics.c',
  'thread_keys.c',
  'thread_stacks.c',
  'totals.c',
)
recorder_unload = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-unload', sources, dependencies: uses))
