uses = [recorder_ptrace, recorder_unwind, wire]
sources = files(
  'borrow.c',
  'inject.c',
  'preflight.c',
  'safe_point.c',
)
