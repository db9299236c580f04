gperftools_cpu = files('common.c', 'cpu.c')
agent_parts += {'gperftools': gperftools_cpu + files('heap.c', 'observe.c')}

# An auxiliary filter puts the agent in front of its library, and so of libc, where a dependency
# would come behind. All such libraries and a preload then share one agent.
tcmalloc = {
  'sources': files('malloc_hook.c', 'ownership.c', 'stacktrace.c', 'tcmalloc.c'),
  'soversion': '4',
  'link_args': ['-Wl,--auxiliary=$ORIGIN/../libplugprof-agent.so'],
}
drop_in_libraries = {
  'profiler': linked + {'sources': api_linked + gperftools_cpu + files('stacktrace.c')},
  'tcmalloc': tcmalloc,
  'tcmalloc_and_profiler': tcmalloc,
}
