uses = [recorder_output]
sources = files(
  'accounting.c',
)
recorder_cpu = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-cpu', sources, dependencies: uses))
