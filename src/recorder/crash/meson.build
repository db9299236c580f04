uses = [recorder_os, arch, dependency('libelf')]
sources = files(
  'core.c',
  'notes.c',
  'segments.c',
)
recorder_crash = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-crash', sources, dependencies: uses))
