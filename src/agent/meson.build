# The agent is built once for each word size. The loader picks one by expanding $PLATFORM in
# LD_PRELOAD, so each gets a folder under every name that the loader may use for it.
agent_core = files(
  'channel.c', 'door.c', 'link.c', 'thread.c',
  'walk/bounds.c', 'walk/rules.c', 'walk/walker.c')
agent_hooks = files(
  'heap.c', 'modules.c', 'start.c',
  'hooks/hooks.c', 'hooks/loader.c', 'hooks/malloc.c', 'hooks/operators.c', 'hooks/rebind.c')

# Whatever the rest is built with, the agent may need nothing but libc.
agent_options = ['b_sanitize=none', 'b_coverage=false', 'b_lundef=true', 'optimization=2']
agent_c_args = ['-fasynchronous-unwind-tables', '-fno-builtin-malloc', '-fno-builtin-calloc',
  '-ftls-model=initial-exec']
agent_link_args = ['-Wl,-z,now', '-Wl,-z,relro', '-Wl,-Bsymbolic-functions',
  '-Wl,-z,start-stop-visibility=hidden']

subdir('api')
subdir('gperftools')

# File name: sources.
agent_libraries = {
  'plugprof-agent': agent_core + agent_hooks + api_exits,
}

subdir('check')

subdir('x86_64')
if have_32bit
  subdir('i686')
endif

platform_aliases = {'haswell': 'x86_64', 'xeon_phi': 'x86_64'}
if have_32bit
  platform_aliases += {'i586': 'i686'}
endif
foreach alias, platform : platform_aliases
  run_command('ln', '-sfn', platform, meson.current_build_dir() / alias, check: true)
  install_symlink(alias, pointing_to: platform, install_dir: private_dir)
endforeach
