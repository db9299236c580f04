uses = [recorder, report]
sources = files(
  'profilers.c',
  'service.c',
)
gperftools = declare_dependency(dependencies: uses,
  link_with: static_library('gperftools', sources, dependencies: uses))
