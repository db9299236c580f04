uses = [recorder_agent, recorder_processes, recorder_probes]
sources = files(
  'allocators.c',
  'jumps.c',
  'mappings.c',
  'resident.c',
  'tail_calls.c',
  'windows_heap.c',
)
