uses = [symbols]
sources = files('hosts.c', 'jvm.c', 'libc.c', 'node.c')
