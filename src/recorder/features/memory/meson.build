uses = [recorder_agent, recorder_processes, recorder_probes]
sources = files(
  'allocators.c',
  'mappings.c',
  'resident.c',
)
