uses = [arch, glib, threads, wire]
sources = files(
  'clocksource.c',
  'filter_trial.c',
  'pagemap.c',
  'perf_ring.c',
  'process_tree.c',
  'procfs.c',
  'refusal.c',
  'smaps.c',
  'thread_state.c',
)
