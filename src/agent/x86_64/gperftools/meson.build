foreach name, library : drop_in_libraries
  shared_library(name, library['sources'],
    soversion: library['version'],
    dependencies: wire,
    c_args: agent_c_args,
    link_args: agent_link_args + library.get('link_args', []),
    gnu_symbol_visibility: 'hidden',
    override_options: agent_options,
    install: true, install_dir: private_dir / 'x86_64/gperftools')
endforeach
