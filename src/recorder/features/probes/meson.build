uses = [recorder_agent, recorder_processes]
sources = files(
  'permission.c',
  'plan.c',
  'probes.c',
  'returns.c',
)
recorder_probes = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-probes', sources, dependencies: uses))
