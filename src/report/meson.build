report_uses = [glib, libm, profile, dependency('jansson', version: '>= 2.13'),
  dependency('libprotobuf-c'), dependency('zlib')]
report_sources = files('board.c', 'diff.c', 'endings.c', 'events.c', 'folded.c', 'gzip.c',
  'html.c', 'json.c', 'overview.c', 'pprof.c', 'source.c', 'speedscope.c', 'table.c',
  'terminal.c', 'text.c', 'tree.c')

report_sources += custom_target('pprof-messages',
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
    '@INPUT@'])

report_sources += custom_target('page-template',
  input: files('page/index.html', 'page/page.css', 'page/colours.js', 'page/data.js',
    'page/dom.js', 'page/flame.js', 'page/format.js', 'page/functions.js', 'page/main.js',
    'page/model.js', 'page/notes.js', 'page/overview.js', 'page/timeline.js'),
  output: 'page_template.h',
  command: [find_program('page/embed.py'), '@OUTPUT@', '@INPUT@'])

subdir('verdict')
subdir('gperftools')

report = declare_dependency(
  link_with: static_library('report', report_sources, c_args: wrapping_sums,
    dependencies: report_uses),
  dependencies: report_uses)
