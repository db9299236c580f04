cli_sources = files('allocator_flags.c', 'cli.c', 'descriptors.c', 'install.c', 'main.c',
  'options.c', 'path.c', 'preload.c', 'record_flags.c')

subdir('view')
subdir('record')
subdir('check')
subdir('control')
subdir('doctor')

fs = import('fs')
bindir_to_prefix = []
foreach part : get_option('bindir').split('/')
  bindir_to_prefix += '..'
endforeach
private_dir_from_bindir = (fs.is_absolute(get_option('bindir'))
  ? get_option('prefix') : '/'.join(bindir_to_prefix)) / private_dir

plugprof = executable('plugprof', cli_sources,
  c_args: '-DPRIVATE_DIR_FROM_BINDIR="@0@"'.format(private_dir_from_bindir),
  dependencies: [glib, recorder, recording, profile, report, gperftools, cli_uses],
  include_directories: src_include,
  install: true)
