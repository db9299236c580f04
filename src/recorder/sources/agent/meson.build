uses = [recorder_heap, recorder_modules]
sources = files(
  'activation.c',
  'channels.c',
  'control_socket.c',
  'ring_reader.c',
  'shared.c',
  'shared_file.c',
  'stream.c',
)
recorder_agent = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-agent', sources, dependencies: uses))
