uses = [recorder_perf, recorder_ptrace, recorder_timer]
sources = files(
  'exit_watcher.c',
  'sampler.c',
  'thread_times.c',
  'untimed.c',
)
recorder_sampler = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-sampler', sources, dependencies: uses))
