# It takes none of the build's own flags, which are for Linux programs.
custom_target(output: 'cycle.exe',
  input: ['host.c', 'headers.S', 'layout.ld'],
  command: [meson.get_compiler('c').cmd_array(), '-O1', '-Wall', '-Wextra', '-ffreestanding',
    '-fpie', '-mno-red-zone', '-fno-omit-frame-pointer', '-fno-stack-protector',
    '-fcf-protection=none', '-fno-asynchronous-unwind-tables', '-nostdlib', '-static',
    '-Wl,--build-id=none', '-T', '@INPUT2@', '@INPUT0@', '@INPUT1@', '-o', '@OUTPUT@'],
  build_by_default: true,
  install: true, install_dir: private_dir / 'check/cycle_windows')
