symbols = declare_dependency()
