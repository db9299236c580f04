project('plugprof', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DPLUGPROF_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wno-missing-field-initializers',
  language: 'c')

if host_machine.system() != 'linux' or host_machine.cpu_family() not in ['x86_64', 'aarch64']
  error('plugprof runs on x86-64 and AArch64 Linux only')
elif not cc.has_function('_dl_find_object')
  error('plugprof must be built with glibc 2.35 or later. Its hosts may have an older one')
endif

glib = dependency('glib-2.0', version: '>= 2.68')
threads = dependency('threads')
libm = cc.find_library('m')

# Where the program looks for its libraries: beside itself, so that a prefix can be moved.
private_dir = 'lib' / 'plugprof'

subdir('src')
subdir('packaging')
subdir('tests')
