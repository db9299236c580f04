uses = [recorder_queue, recorder_crash]
sources = files(
  'code_watch.c',
  'crash_capture.c',
  'meter.c',
  'repair.c',
  'timeout.c',
  'tracee.c',
  'tracer.c',
  'transfer.c',
)
