report_sources += custom_target('page-template',
  input: files('index.html', 'stacks.css', 'page.css', 'tables.css', 'charts.css', 'narrow.css',
    'address.js', 'calls.js', 'cells.js', 'charts.js', 'colours.js', 'data.js', 'details.js',
    'dom.js', 'figures.js', 'findings.js', 'flame.js', 'format.js', 'functions.js', 'hang.js',
    'lines.js', 'loads.js', 'main.js', 'memory.js', 'model.js', 'notes.js', 'plugins.js',
    'range.js', 'search.js', 'slow.js', 'source.js', 'stacks.js', 'statistics.js', 'timeline.js',
    'tree.js', 'weights.js'),
  output: 'page_template.h',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'])
