recorder_uses = [glib, threads, libm, wire, symbols, recording, dependency('libelf')]
recorder_sources = files(
  'coverage.c', 'launch.c', 'parts.c', 'recorder.c', 'rule_service.c', 'sampling.c', 'service.c',
  'signals.c', 'timeline.c',
  'agents/channels.c', 'agents/door.c', 'agents/invitation.c', 'agents/ring_reader.c',
  'agents/shared.c', 'agents/stream.c',
  'cpu/tally.c', 'cpu/unwinder.c',
  'heap/blocks.c', 'heap/ledger.c', 'heap/sites.c',
  'output/destination.c', 'output/namer.c', 'output/journal.c', 'output/stacks.c',
  'process/address_space.c', 'process/catalog.c', 'process/files.c', 'process/layout.c',
  'process/lineage.c', 'process/procfs.c', 'process/roster.c', 'process/task.c')

subdir('control')
subdir('crash')
subdir('jit')
subdir('sampler')
subdir('unload')

recorder = declare_dependency(
  link_with: static_library('recorder', recorder_sources, dependencies: recorder_uses),
  dependencies: recorder_uses)
