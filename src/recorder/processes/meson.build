uses = [recorder_modules, recorder_output]
sources = files(
  'process_table.c',
)
recorder_processes = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-processes', sources, dependencies: uses))
