# make O=dir   builds the workloads into dir.
ifndef O
$(error name an output directory: make O=dir)
endif

CFLAGS ?= -O2 -g -Wall -Wextra
# The workloads exist to be unwound without frame pointers.
override CFLAGS += -std=gnu11 -fomit-frame-pointer -pthread

PROGRAMS := $(addprefix $(O)/,alloc_storm deep_cpu rusage)

.PHONY: all clean
all: $(PROGRAMS)

$(PROGRAMS:$(O)/%=only-%): only-%: $(O)/%

$(O)/%: %.c
	@mkdir -p $(O)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $<

clean:
	rm -f $(PROGRAMS)
