uses = [symbols]
sources = files('conventions.c', 'hosts.c', 'jvm.c', 'libc.c', 'node.c', 'references.c')
