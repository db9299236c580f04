uses = [recorder_queue, recorder_crash]
sources = files(
  'crash_capture.c',
  'meter.c',
  'new_code.c',
  'tracee.c',
  'tracer.c',
)
recorder_ptrace = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-ptrace', sources, dependencies: uses))
