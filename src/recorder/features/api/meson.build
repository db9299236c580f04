uses = [recorder_agent, recorder_processes]
sources = files(
  'api.c',
  'checks.c',
  'control.c',
  'discovery.c',
  'pools.c',
  'scopes.c',
)
recorder_api = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-api', sources, dependencies: uses))
