uses = [recorder_agent]
sources = files(
  'block_lookup.c',
  'glibc_heap.c',
  'graph.c',
  'heartbeat.c',
  'memory.c',
)
recorder_scan = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-scan', sources, dependencies: uses))
