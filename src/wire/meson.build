# Headers alone: agent and recorder each compile them for their own word size.
wire = declare_dependency(include_directories: src_include)
