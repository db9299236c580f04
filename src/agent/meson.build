# The agent is built once for each word size. The loader picks one by expanding $PLATFORM in
# LD_PRELOAD, so each gets a folder under every name that the loader may use for it.
agent_core = files(
  'channel.c', 'socket.c', 'link.c', 'thread.c',
  'walk/bounds.c', 'walk/rules.c', 'walk/walker.c')
agent_hooks = files(
  'heap.c', 'modules.c', 'node_switch.c', 'start.c',
  'hooks/hooks.c', 'hooks/loaded.c', 'hooks/loader.c', 'hooks/malloc.c', 'hooks/operators.c',
  'hooks/rebind.c')

# Whatever the rest is built with, the agent may need nothing but libc.
agent_options = ['b_sanitize=none', 'b_coverage=false', 'b_lundef=true', 'optimization=2']
agent_c_args = ['-fasynchronous-unwind-tables', '-fno-builtin-malloc', '-fno-builtin-calloc',
  '-ftls-model=initial-exec']
agent_link_args = ['-Wl,-z,now', '-Wl,-z,relro', '-Wl,-Bsymbolic-functions',
  '-Wl,-z,start-stop-visibility=hidden']

subdir('api')
subdir('gperftools')

# Each library is a name, with its sources and any soversion and link_args.
never_unloads = ['-Wl,-z,nodelete']
agent_libraries = {
  'plugprof-agent': {'sources': agent_core + agent_hooks + api_exits, 'link_args': never_unloads},
  'plugprof': {'sources': api_linked + api_calls, 'soversion': '0'},
}

subdir('check')

platforms = {'x86_64': {'flag': '-m64', 'aliases': ['haswell', 'xeon_phi']}}
if have_32bit
  platforms += {'i686': {'flag': '-m32', 'aliases': ['i586']}}
endif

foreach platform, traits : platforms
  folders = {}
  foreach folder, libraries : {'': agent_libraries, 'gperftools': drop_in_libraries}
    targets = {}
    foreach name, library : libraries
      targets += {name: library + {
        'dependencies': wire,
        'c_args': [traits['flag'], agent_c_args],
        'link_args': [traits['flag'], agent_link_args, library.get('link_args', [])],
        'gnu_symbol_visibility': 'hidden',
        'override_options': agent_options,
        'install': true,
        'install_dir': private_dir / platform / folder,
      }}
    endforeach
    folders += {folder: targets}
  endforeach
  # Meson puts a target in the folder of the file that declares it, so each folder needs one.
  subdir(platform)

  foreach alias : traits['aliases']
    run_command('ln', '-sfn', platform, meson.current_build_dir() / alias, check: true)
    install_symlink(alias, pointing_to: platform, install_dir: private_dir)
  endforeach
endforeach
