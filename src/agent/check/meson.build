# The agent with hooks that only verdicts need, so that `record` never stands in for a lock.
check_sources = agent_core + agent_hooks + files(
  'callbacks.c', 'descriptors.c', 'handles.c', 'mappings.c', 'quarantine.c', 'scan.c',
  'teardown.c', 'threads.c', 'unload.c', 'watch.c')
agent_libraries += {'plugprof-check': {'sources': check_sources, 'link_args': never_unloads}}

foreach bits : have_32bit ? ['64', '32'] : ['64']
  executable('cycle' + bits, 'cycle_host.c',
    c_args: '-m' + bits,
    link_args: '-m' + bits,
    override_options: agent_options,
    install: true, install_dir: private_dir / 'check')
endforeach
