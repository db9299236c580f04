foreach name, settings : folders['']
  shared_library(name, kwargs: settings)
endforeach
subdir('gperftools')
