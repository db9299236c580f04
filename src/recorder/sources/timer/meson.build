uses = [recorder_queue, recorder_agent]
sources = files(
  'roster.c',
  'timer.c',
)
