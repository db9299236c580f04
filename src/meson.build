src_include = include_directories('.')

# Each folder is one target that names the folders it may use, lowest first.
subdir('arch')
subdir('wire')
subdir('agent')
subdir('symbols')
subdir('recording')
subdir('recorder')
subdir('profile')
subdir('report')
subdir('gperftools')
subdir('cli')
