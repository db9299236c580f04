report_uses = [glib, libm, profile, dependency('jansson', version: '>= 2.13'),
  dependency('libprotobuf-c'), dependency('zlib')]
report_sources = files('top_view.c', 'calls.c', 'comparable.c', 'diff.c', 'endings.c', 'events.c',
  'folded.c', 'gate.c', 'gzip.c', 'json.c', 'load_times.c', 'memory.c', 'overview.c', 'pprof.c', 'source.c',
  'source_file.c', 'speedscope.c', 'table.c', 'terminal.c', 'text.c', 'trace.c', 'tree.c')

report_sources += custom_target('pprof-messages',
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
    '@INPUT@'])

subdir('page')
subdir('html')
subdir('verdict')
subdir('gperftools')

report = declare_dependency(
  link_with: static_library('report', report_sources, c_args: wrapping_sums,
    dependencies: report_uses),
  dependencies: report_uses)
