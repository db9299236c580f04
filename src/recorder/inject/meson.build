uses = [recorder_ptrace, recorder_unwind, wire]
sources = files(
  'borrow.c',
  'inject.c',
  'preflight.c',
  'safe_point.c',
)
recorder_inject = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-inject', sources, dependencies: uses))
