uses = [recorder_modules]
sources = files(
  'unwinder.c',
)
recorder_unwind = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-unwind', sources, dependencies: uses))
