uses = [recorder_model, wire]
sources = files(
  'code_map.c',
  'gdb_objects.c',
  'guess.c',
  'jit.c',
  'jitdump.c',
  'map_files.c',
  'perf_map.c',
  'runtimes.c',
  'short_name.c',
)
