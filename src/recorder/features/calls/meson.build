uses = [recorder_probes]
sources = files(
  'audio.c',
  'calls.c',
  'counters.c',
  'functions.c',
  'globs.c',
  'history.c',
  'realtime.c',
  'unix_side.c',
  'unsafe.c',
)
