uses = [recorder_agent, recorder_api, recorder_calls, recorder_cpu, recorder_hang,
  recorder_inject, recorder_memory, recorder_probes, recorder_processes, recorder_sampler,
  recorder_unload, recorder_unwind]
sources = files(
  'agent_service.c',
  'attachment.c',
  'blind_spots.c',
  'event_sources.c',
  'group_witness.c',
  'host_environment.c',
  'launch.c',
  'parts.c',
  'recorder.c',
  'rule_service.c',
  'sampling.c',
  'signals.c',
  'timeline.c',
  'watchdog.c',
)
