uses = [recorder_hosts, recorder_os, recording]
sources = files(
  'layout.c',
  'stacks.c',
  'task.c',
  'unix_calls.c',
)
