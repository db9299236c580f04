agent_parts += {'api': files('chosen.c', 'client.c', 'launch.c', 'program.c', 'reason.c', 'spawn.c')}

# Each of these is in only some of the libraries.
api_calls = files('calls.c')
api_exits = files('exits.c')
api_linked = files('linked.c')
api_preloaded = files('preloaded.c')

program_installed = get_option('prefix') / get_option('bindir') / 'plugprof'
agent_c_args += [
  '-DPLUGPROF_IMPLEMENTATION',
  '-I' + meson.project_source_root() / 'include',
  '-DPROGRAM_INSTALLED="@0@"'.format(program_installed),
  '-DPROGRAM_FROM_PRIVATE_DIR="@0@"'.format('../..' / get_option('bindir') / 'plugprof')]

# Both package files find the prefix from their own place.
install_headers(meson.project_source_root() / 'include/plugprof.h')
package_facts = {
  'VERSION': meson.project_version(),
  'INCLUDEDIR': get_option('includedir'),
  'PRIVATE_DIR': private_dir,
}
foreach platform, traits : platforms
  configure_file(input: 'plugprof.pc.in',
    output: traits['bits'] == '32' ? 'plugprof32.pc' : 'plugprof.pc',
    configuration: package_facts + {'PLATFORM': platform}, install_dir: 'lib/pkgconfig')
  foreach name : traits['bits'] == '32' ? [] : ['plugprofConfig.cmake', 'plugprofConfigVersion.cmake']
    configure_file(input: name + '.in', output: name,
      configuration: package_facts + {'PLATFORM': platform}, install_dir: 'lib/cmake/plugprof')
  endforeach
endforeach
