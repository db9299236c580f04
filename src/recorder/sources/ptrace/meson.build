uses = [recorder_queue, recorder_crash]
sources = files(
  'code_watch.c',
  'crash_capture.c',
  'meter.c',
  'repair.c',
  'timeout.c',
  'tracee.c',
  'tracer.c',
  'transfer.c',
)
recorder_ptrace = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-ptrace', sources, dependencies: uses))
