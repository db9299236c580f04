uses = [recorder_model]
sources = files(
  'events.c',
  'stack_copy.c',
  'waiter.c',
)
