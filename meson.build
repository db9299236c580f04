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

if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  error('plugprof runs on x86-64 Linux only')
elif not cc.has_function('_dl_find_object')
  error('plugprof needs glibc 2.35 or later, for _dl_find_object')
endif

glib = dependency('glib-2.0', version: '>= 2.68')
threads = dependency('threads')
libm = cc.find_library('m')

# Where the program looks for its libraries: beside itself, so that a prefix can be moved.
private_dir = 'lib' / 'plugprof'

have_32bit = get_option('agent32').require(
  cc.links('#include <errno.h>\nint main(void) { return errno; }', args: '-m32', name: '-m32'),
  error_message: 'the compiler cannot link with -m32; on Debian, install gcc-multilib').allowed()
if not have_32bit
  message('Leaving out the 32-bit libraries: 32-bit hosts will get CPU profiles, but no heap',
    'data and no verdicts. They need a compiler that links with -m32 (Debian: gcc-multilib).')
endif

subdir('src')
subdir('packaging')
subdir('tests')
