# Manual pages and completions are made from the program's --help, so they cannot drift from it.
if meson.can_run_host_binaries()
  custom_target('from-help',
    command: [find_program('python3'), files('from_help.py'), '@OUTPUT@',
      meson.get_external_property('run_with', []), plugprof],
    output: ['man1', 'plugprof.bash', '_plugprof'],
    install: true,
    install_dir: [
      get_option('mandir'),
      get_option('datadir') / 'bash-completion/completions',
      get_option('datadir') / 'zsh/site-functions'])
endif

doc_dir = get_option('datadir') / 'doc/plugprof'
install_data('copyright', install_dir: doc_dir)
install_subdir('../docs', install_dir: doc_dir)
install_data('../examples/Makefile', '../examples/host.c', '../examples/plugin.c',
  install_dir: doc_dir / 'examples')
