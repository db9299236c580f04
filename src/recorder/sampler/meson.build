recorder_sources += files(
  'events.c',
  'perf.c',
  'perf_records.c',
  'perf_ring.c',
  'refusal.c',
  'sampler.c',
  'waiter.c',
  '../crash/faults.c')
