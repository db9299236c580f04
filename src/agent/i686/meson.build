foreach name, sources : agent_libraries
  shared_library(name, sources,
    dependencies: wire,
    c_args: ['-m32'] + agent_c_args,
    link_args: ['-m32'] + agent_link_args + ['-Wl,-z,nodelete'],
    gnu_symbol_visibility: 'hidden',
    override_options: agent_options,
    install: true, install_dir: private_dir / 'i686')
endforeach

shared_library('plugprof', api_linked + api_calls,
  soversion: '0',
  dependencies: wire,
  c_args: ['-m32'] + agent_c_args,
  link_args: ['-m32'] + agent_link_args,
  gnu_symbol_visibility: 'hidden',
  override_options: agent_options,
  install: true, install_dir: private_dir / 'i686')

subdir('gperftools')
