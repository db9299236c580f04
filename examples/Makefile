# make [O=FOLDER] builds the host and its two plugins. Profiling needs no special flags: -g adds
# files, lines and inlined functions to the reports, and frame pointers are not needed.
O ?= .
CFLAGS ?= -O2 -g -Wall -Wextra
PLUGIN_FLAGS := -shared -fPIC -fvisibility=hidden

.PHONY: all
all: $(O)/host $(O)/plugin.so $(O)/leaky.so

$(O)/host: host.c | $(O)
	$(CC) $(CFLAGS) -o $@ $< -ldl

$(O)/plugin.so: plugin.c | $(O)
	$(CC) $(CFLAGS) $(PLUGIN_FLAGS) -o $@ $<

$(O)/leaky.so: plugin.c | $(O)
	$(CC) $(CFLAGS) $(PLUGIN_FLAGS) -DLEAKY -o $@ $<

$(O):
	mkdir -p $@
