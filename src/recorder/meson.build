recorder_uses = [glib, threads, libm, wire, symbols, recording]
recorder_sources = files('process/procfs.c')

subdir('jit')
subdir('sampler')

recorder = declare_dependency(
  link_with: static_library('recorder', recorder_sources, dependencies: recorder_uses),
  dependencies: recorder_uses)
