uses = [recorder_processes, recorder_queue, recorder_unwind]
sources = files(
  'blame.c',
  'hang.c',
  'threads.c',
  'waits.c',
)
