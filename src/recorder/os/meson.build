uses = [glib, threads, wire]
sources = files(
  'perf_ring.c',
  'procfs.c',
  'refusal.c',
)
recorder_os = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-os', sources, dependencies: uses))
