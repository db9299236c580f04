report_uses = [glib, libm, profile, dependency('jansson', version: '>= 2.13')]
report_sources = files('endings.c', 'events.c', 'folded.c', 'json.c', 'overview.c', 'source.c',
  'terminal.c', 'text.c', 'tree.c')

report = declare_dependency(
  link_with: static_library('report', report_sources, c_args: wrapping_sums,
    dependencies: report_uses),
  dependencies: report_uses)
