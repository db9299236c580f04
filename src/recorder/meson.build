# Lowest first. Each folder sets its `sources` and the targets that it `uses`, and becomes a target
# itself: sources/perf is `recorder_perf`.
recorder_folders = [
  'os',
  'hosts',
  'model',
  'jit',
  'modules',
  'output',
  'processes',
  'unwind',
  'crash',
  'accounting/cpu',
  'accounting/heap',
  'sources/queue',
  'sources/perf',
  'sources/ptrace',
  'sources/agent',
  'sources/timer',
  'sources/sampler',
  'scan',
  'inject',
  'features/probes',
  'features/calls',
  'features/memory',
  'features/unload',
  'features/hang',
  'features/api',
  'session',
]
foreach folder : recorder_folders
  subdir(folder)
  name = folder.split('/')[-1]
  set_variable('recorder_' + name, declare_dependency(dependencies: uses,
    link_with: static_library('recorder-' + name, sources, dependencies: uses)))
endforeach

recorder = recorder_session
