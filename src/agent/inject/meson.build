inject_sources = files('inject.c')
