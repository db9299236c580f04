uses = [recorder_probes]
sources = files(
  'audio.c',
  'calls.c',
  'counters.c',
  'functions.c',
  'globs.c',
  'history.c',
  'realtime.c',
  'unsafe.c',
)
recorder_calls = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-calls', sources, dependencies: uses))
