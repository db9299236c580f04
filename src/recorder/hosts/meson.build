uses = [symbols, wire]
sources = files('conventions.c', 'hosts.c', 'jvm.c', 'libc.c', 'node.c', 'references.c',
  'windows_functions.c', 'windows_launcher.c')
