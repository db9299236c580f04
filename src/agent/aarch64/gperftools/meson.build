foreach name, settings : folders['gperftools']
  shared_library(name, kwargs: settings)
endforeach
