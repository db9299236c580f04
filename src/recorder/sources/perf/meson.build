uses = [recorder_queue]
sources = files(
  'collector.c',
  'fault_history.c',
  'perf.c',
  'privilege.c',
  'records.c',
)
recorder_perf = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-perf', sources, dependencies: uses))
