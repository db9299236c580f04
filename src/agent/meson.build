# The agent is built once for each word size. The loader picks one by expanding $PLATFORM in
# LD_PRELOAD, so each gets a folder under every name that the loader may use for it.

# Whatever the rest is built with, the agent may need nothing but libc.
agent_options = ['b_sanitize=none', 'b_coverage=false', 'b_lundef=true', 'optimization=2']
agent_c_args = ['-fasynchronous-unwind-tables', '-fno-builtin-malloc', '-fno-builtin-calloc',
  '-ftls-model=initial-exec']
agent_link_args = ['-Wl,-z,now', '-Wl,-z,relro', '-Wl,-Bsymbolic-functions',
  '-Wl,-z,start-stop-visibility=hidden',
  '-Wl,--version-script=' + meson.current_source_dir() / 'linker_symbols.map',
  # Before glibc 2.34 these hold functions that the agent calls or forwards to: see os/glibc.h.
  '-Wl,--push-state,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,-l:librt.so.1,--pop-state']

# Each folder adds its sources to agent_parts, and becomes one static library for each word size.
# A folder may use only those before it.
agent_parts = {}
part_c_args = {}
# A library with no hooks exports nothing of its parts, so that no recorder takes it for an agent.
linked = {'parts': ['os', 'transport', 'walk', 'core', 'api'], 'soversion': '0',
  'link_args': ['-Wl,--exclude-libs,ALL']}
subdir('os')
subdir('transport')
subdir('walk')
subdir('core')
subdir('probes')
subdir('calls')
subdir('hooks')
subdir('windows')
subdir('api')
subdir('gperftools')
subdir('preload')
preloaded_parts = agent_parts.keys()
subdir('timer')
subdir('check')
subdir('inject')

# Each library is a name, with its parts, further sources, and any soversion and link_args.
preloaded = {'parts': preloaded_parts + 'timer', 'sources': api_calls + api_preloaded,
  'link_args': ['-Wl,-z,nodelete']}
agent_libraries = {
  'plugprof-agent': preloaded + {'sources': preloaded['sources'] + api_exits},
  'plugprof-inject': preloaded + {'sources': preloaded['sources'] + inject_sources},
  'plugprof-check': preloaded + {'parts': preloaded_parts + 'check'},
  'plugprof': linked + {'sources': api_linked + api_calls},
}

foreach platform, traits : platforms
  common = {
    'dependencies': wire,
    'c_args': [traits['flags'], agent_c_args],
    'gnu_symbol_visibility': 'hidden',
    'override_options': agent_options,
  }
  built_parts = {}
  foreach name, sources : agent_parts
    built_parts += {name: static_library(name + '-' + platform, sources,
      kwargs: common + {'c_args': [common['c_args'], part_c_args.get(name, [])]})}
  endforeach

  folders = {}
  foreach folder, libraries : {'': agent_libraries, 'gperftools': drop_in_libraries}
    targets = {}
    foreach name, library : libraries
      parts = []
      foreach part : library.get('parts', [])
        parts += built_parts[part]
      endforeach
      settings = common + {
        'sources': library['sources'],
        'link_whole': parts,
        'link_args': [traits['flags'], agent_link_args, library.get('link_args', [])],
        'install': true,
        'install_dir': private_dir / platform / folder,
      }
      if 'soversion' in library
        settings += {'soversion': library['soversion']}
      endif
      targets += {name: settings}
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
