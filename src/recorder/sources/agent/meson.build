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
