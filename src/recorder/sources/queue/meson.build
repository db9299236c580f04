uses = [recorder_model]
sources = files(
  'events.c',
  'stack_copy.c',
  'waiter.c',
)
recorder_queue = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-queue', sources, dependencies: uses))
