cli_sources = files('allocator_flags.c', 'cli.c', 'descriptors.c', 'install.c', 'main.c',
  'options.c', 'page_flags.c', 'path.c', 'preload.c', 'record_flags.c')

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

link_args = []
if get_option('b_sanitize') == 'thread'
  cli_sources += files('../../tests/tools/tsan_glib.c')
  foreach name : ['mutex_lock', 'mutex_unlock', 'cond_wait', 'async_queue_push', 'async_queue_pop',
      'async_queue_try_pop', 'async_queue_timeout_pop', 'once_init_enter', 'once_init_leave',
      'intern_string']
    link_args += '-Wl,--wrap=g_' + name
  endforeach
endif

plugprof = executable('plugprof', cli_sources,
  c_args: '-DPRIVATE_DIR_FROM_BINDIR="@0@"'.format(private_dir_from_bindir),
  dependencies: [glib, recorder, recording, profile, report, gperftools, cli_uses],
  link_args: link_args,
  include_directories: src_include,
  install: true)
