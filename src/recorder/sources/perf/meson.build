uses = [recorder_queue]
sources = files(
  'collector.c',
  'fault_history.c',
  'perf.c',
  'privilege.c',
  'records.c',
)
