uses = [recorder_perf, recorder_ptrace, recorder_timer]
sources = files(
  'exit_watcher.c',
  'sampler.c',
  'thread_times.c',
  'untimed.c',
)
