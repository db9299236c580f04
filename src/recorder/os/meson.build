uses = [arch, glib, threads, wire]
sources = files(
  'clocksource.c',
  'filter_trial.c',
  'pagemap.c',
  'perf_ring.c',
  'procfs.c',
  'refusal.c',
  'smaps.c',
  'thread_state.c',
)
recorder_os = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-os', sources, dependencies: uses))
