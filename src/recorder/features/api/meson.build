uses = [recorder_agent, recorder_processes]
sources = files(
  'api.c',
  'checks.c',
  'control.c',
  'discovery.c',
  'pools.c',
  'scopes.c',
)
