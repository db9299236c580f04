uses = [recorder_queue]
sources = files(
  'collector.c',
  'perf.c',
  'privilege.c',
  'records.c',
)
