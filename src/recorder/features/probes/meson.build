uses = [recorder_agent, recorder_processes]
sources = files(
  'permission.c',
  'plan.c',
  'probes.c',
  'returns.c',
)
