profile_uses = [glib, libm, recording, symbols]
profile_sources = files('by_function.c', 'by_plugin.c', 'by_thread.c', 'call_tree.c', 'calls.c',
  'debug_names.c', 'diff.c', 'load.c', 'load_times.c', 'memory.c', 'metric.c', 'names.c', 'profile.c',
  'range.c', 'selection.c', 'short_name.c', 'statistics.c', 'walk.c')

subdir('verdict')

# Amounts come from a file, so their sums may overflow.
wrapping_sums = ['-fwrapv']

profile = declare_dependency(
  link_with: static_library('profile', profile_sources, c_args: wrapping_sums,
    dependencies: profile_uses),
  dependencies: profile_uses)
