uses = [recorder_queue, recorder_agent]
sources = files(
  'roster.c',
  'timer.c',
)
recorder_timer = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-timer', sources, dependencies: uses))
