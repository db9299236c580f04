uses = [recorder_agent, recorder_cpu, recorder_processes, recorder_sampler,
  recorder_unwind]
sources = files(
  'blind_spots.c',
  'launch.c',
  'parts.c',
  'recorder.c',
  'rule_service.c',
  'sampling.c',
  'service.c',
  'signals.c',
  'timeline.c',
)
recorder_session = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-session', sources, dependencies: uses))
