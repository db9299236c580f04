# Every tests/unit/test_*.c is a GTest program. `./dev test` runs them with the scenarios.
all_libraries = [glib, wire, symbols, recording, recorder, profile, report]
list_sources = ['sh', '-c', 'for file in $1; do [ ! -e "$file" ] || echo "$file"; done', 'sh']
fs = import('fs')

unit_tests = []
foreach source : run_command(list_sources, 'unit/test_*.c', check: true).stdout().split()
  unit_tests += executable(fs.stem(source), source,
    dependencies: all_libraries, build_by_default: false)
endforeach
unit_tests += executable('write_stubs', 'tools/write_stubs.c',
  dependencies: all_libraries, build_by_default: false)
alias_target('unit-tests', plugprof, unit_tests)

# Every tests/fuzz/fuzz_*.c is a libFuzzer target. `./dev fuzz` builds them with clang.
foreach source : run_command(list_sources, 'fuzz/fuzz_*.c', check: true).stdout().split()
  executable(fs.stem(source), source, dependencies: all_libraries,
    c_args: '-Wno-missing-prototypes', link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
