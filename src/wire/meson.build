# Headers alone: agent and recorder each compile them for their own word size.
wire = declare_dependency(dependencies: arch_inline)
