uses = [recorder_agent, recorder_processes]
sources = files(
  'missing_init.c',
  'permission.c',
  'places.c',
  'plan.c',
  'probes.c',
  'returns.c',
)
