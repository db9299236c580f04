uses = [symbols]
sources = files('hosts.c', 'jvm.c', 'libc.c', 'node.c')
recorder_hosts = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-hosts', sources, dependencies: uses))
