# The agent with hooks that only verdicts need, so that `record` never stands in for a lock.
agent_parts += {'check': files(
  'allocator.c',
  'callbacks.c',
  'constructors.c',
  'copies.c',
  'descriptors.c',
  'dlopen.c',
  'environment.c',
  'foreign_heap.c',
  'guard.c',
  'guard_arena.c',
  'guard_buffers.c',
  'handle_count.c',
  'misuse.c',
  'owners.c',
  'patterns.c',
  'placement.c',
  'quarantine.c',
  'reference_results.c',
  'references.c',
  'scan.c',
  'shadow.c',
  'shared_memory.c',
  'state.c',
  'state_hooks.c',
  'state_values.c',
  'tail_calls.c',
  'teardown.c',
  'threads.c',
  'unload.c',
  'watch.c',
  'windows_blocks.c',
  'windows_heaps.c',
  'windows_locks.c',
  'windows_resources.c',
  'windows_unload.c',
)}

foreach platform, traits : platforms
  executable('cycle' + traits['bits'], 'cycle_host.c',
    c_args: traits['flags'],
    link_args: traits['flags'],
    override_options: agent_options,
    install: true, install_dir: private_dir / 'check')
endforeach

if 'x86_64' in platforms
  subdir('cycle_windows')
endif
