uses = [recorder_agent, recorder_processes, recorder_probes]
sources = files(
  'allocators.c',
  'mappings.c',
  'resident.c',
)
recorder_memory = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-memory', sources, dependencies: uses))
