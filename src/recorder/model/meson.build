uses = [recorder_hosts, recorder_os, recording]
sources = files(
  'layout.c',
  'stacks.c',
  'task.c',
)
recorder_model = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-model', sources, dependencies: uses))
