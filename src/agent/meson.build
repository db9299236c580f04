agent = declare_dependency()
