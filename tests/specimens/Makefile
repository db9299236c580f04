# usage: make O=DIRECTORY [all | core | i386 | vulkan | llvm | mixed]
#
#   core    GCC for x86-64, C and C++     vulkan  the Vulkan headers
#   i386    GCC multilib                  llvm    LLVM 14 development files
#   mixed   a .NET SDK; the only group that `all` leaves out
#
# Each scenario gets a directory of its own, to be given to strict_host.

ifeq ($(strip $(O)),)
$(error name a build directory: make O=DIRECTORY)
endif

LLVM_CONFIG ?= llvm-config-14
DOTNET      ?= dotnet

# The ground truth depends on these flags; CFLAGS is deliberately not used.
COMMON  := -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -Wall -Wextra
PLUGIN  := $(COMMON) -g -shared -fvisibility=hidden
HEADERS := specimen.h host_api.h Makefile
PIC     := -fPIC

C_PLUGIN   = mkdir -p $(@D) && $(CC) -std=gnu11 $(PLUGIN) $(PIC) $(FLAGS) -o $@ $< -pthread $(LIBS)
CXX_PLUGIN = mkdir -p $(@D) && $(CXX) -std=c++17 $(PLUGIN) $(PIC) $(FLAGS) -o $@ $< -pthread

SPLIT  := $(foreach d,split split_nopic,$(O)/$d/alpha.so) \
          $(foreach d,twins twins_nopic,$(O)/$d/alpha.so $(O)/$d/omega.so)
LEAKY  := $(O)/leaky/leaky.so $(O)/leaky_ctor/leaky.so
CLEAN  := $(O)/clean/clean.so $(O)/clean_ctor/clean.so
LAZY   := $(foreach v,leaked destroyed fixed,$(O)/lazy_$v/lazy.so)
PINNED := $(foreach v,unique nodelete tls control,$(O)/pinned_$v/pinned.so)
I386   := $(O)/split32/alpha.so $(O)/twins32/alpha.so $(O)/twins32/omega.so \
          $(O)/leaky32/leaky.so $(O)/clean32/clean.so

.PHONY: all core i386 vulkan llvm mixed
.DELETE_ON_ERROR:

all: core i386 vulkan llvm
core: $(O)/strict_host $(SPLIT) $(LEAKY) $(CLEAN) $(LAZY) $(PINNED) \
      $(O)/crashing/crashing.so $(O)/wild_stack/wild_stack.so
i386: $(O)/strict_host32 $(I386)
vulkan: $(O)/vulkan_cycle
llvm: $(O)/llvm_shared/llvm_jit.so $(O)/llvm_static/llvm_jit.so
mixed: $(O)/mixed/mixed.dll $(O)/mixed/libmixed_plugin.so

# `make O=DIRECTORY only-NAME` builds the one program or scenario directory NAME.
EVERYTHING := $(SPLIT) $(LEAKY) $(CLEAN) $(LAZY) $(PINNED) $(I386) $(addprefix $(O)/, \
    strict_host strict_host32 vulkan_cycle crashing/crashing.so wild_stack/wild_stack.so \
    llvm_shared/llvm_jit.so llvm_static/llvm_jit.so mixed/mixed.dll mixed/libmixed_plugin.so)
$(foreach file,$(EVERYTHING), \
    $(eval only-$(firstword $(subst /, ,$(file:$(O)/%=%))): $(file)))

# What sets each variant apart

$(O)/strict_host32: FLAGS += -m32
$(I386): FLAGS += -m32 -D_FILE_OFFSET_BITS=64
$(I386): PIC := -fno-pic -Wl,-z,notext
$(O)/split_nopic/% $(O)/twins_nopic/%: PIC := -fno-pic -mcmodel=large -Wl,-z,notext
$(O)/%/omega.so: FLAGS += -DTWIN
$(O)/leaky_ctor/% $(O)/clean_ctor/%: FLAGS += -DFROM_CONSTRUCTOR
$(O)/lazy_leaked/%: FLAGS += -DMUTEX_LEAKED
$(O)/lazy_destroyed/%: FLAGS += -DMUTEX_DESTROYED
$(O)/lazy_fixed/%: FLAGS += -DMUTEX_FIXED
$(O)/pinned_unique/%: FLAGS += -DPIN_UNIQUE
$(O)/pinned_nodelete/%: FLAGS += -Wl,-z,nodelete
$(O)/pinned_tls/%: FLAGS += -DPIN_THREAD_LOCAL
$(O)/crashing/%: FLAGS += -fstack-protector-strong -U_FORTIFY_SOURCE
$(O)/wild_stack/%: FLAGS += -ffixed-$(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),x29,rbp)
$(O)/%/llvm_jit.so: FLAGS += -isystem $(shell $(LLVM_CONFIG) --includedir) \
                             $(shell $(LLVM_CONFIG) --ldflags)
$(O)/llvm_shared/%: LIBS = $(shell $(LLVM_CONFIG) --link-shared --libs)
$(O)/llvm_static/%: LIBS = -Wl,--exclude-libs,ALL,--gc-sections,--as-needed \
    $(shell $(LLVM_CONFIG) --link-static --libs mcjit native) -lstdc++ -lm -lz -ltinfo

# Programs

$(O)/strict_host $(O)/strict_host32: strict_host.c $(HEADERS)
	mkdir -p $(@D)
	$(CC) -std=gnu11 $(COMMON) $(FLAGS) -D_FILE_OFFSET_BITS=64 -fno-pie -no-pie -s -o $@ $< \
	    -Wl,--export-dynamic-symbol=host_keep,--export-dynamic-symbol=host_release \
	    -pthread -ldl

$(O)/vulkan_cycle: vulkan_cycle.c $(HEADERS)
	mkdir -p $(@D)
	$(CC) -std=gnu11 $(COMMON) -g -o $@ $< -ldl

# Built from a copy, because the SDK writes beside the project file.  The copy's
# directory doubles as an empty package source, so the build stays offline.
$(O)/mixed/mixed.dll: mixed/Program.cs mixed/mixed.csproj
	mkdir -p $(O)/mixed_project
	cp $^ $(O)/mixed_project
	DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 \
	    $(DOTNET) build $(O)/mixed_project -c Release -o $(@D) \
	    --source $(abspath $(O)/mixed_project) --disable-build-servers

# Plugins

$(O)/%/alpha.so: split_plugin.c $(HEADERS) ; $(C_PLUGIN)
$(O)/%/omega.so: split_plugin.c $(HEADERS) ; $(C_PLUGIN)
$(O)/%/leaky.so: leaky_plugin.c $(HEADERS) ; $(C_PLUGIN)
$(O)/%/clean.so: clean_plugin.c $(HEADERS) ; $(C_PLUGIN)
$(O)/%/crashing.so: crashing_plugin.c $(HEADERS) ; $(C_PLUGIN)
$(O)/%/wild_stack.so: wild_stack_plugin.c $(HEADERS) ; $(C_PLUGIN)
$(O)/%/llvm_jit.so: llvm_jit_plugin.c $(HEADERS) ; $(C_PLUGIN)
$(O)/%/libmixed_plugin.so: mixed/mixed_plugin.c $(HEADERS) ; $(C_PLUGIN)
$(O)/%/lazy.so: lazy_statics.cpp $(HEADERS) ; $(CXX_PLUGIN)
$(O)/%/pinned.so: pinned.cpp $(HEADERS) ; $(CXX_PLUGIN)
