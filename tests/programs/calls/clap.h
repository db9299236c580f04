/* The layout of the three structs by which a CLAP host reaches a plugin's process function. */
#ifndef CLAP_H
#define CLAP_H

#include <stdint.h>

typedef struct ClapPlugin ClapPlugin;
typedef struct ClapFactory ClapFactory;

struct ClapPlugin {
    const void *descriptor, *data, *init, *destroy, *activate, *deactivate, *start, *stop, *reset;
    int32_t (*process)(const ClapPlugin *plugin, const void *process);
};

struct ClapFactory {
    const void *get_plugin_count, *get_plugin_descriptor;
    const ClapPlugin *(*create_plugin)(const ClapFactory *factory, const void *host,
                                       const char *id);
};

typedef struct {
    uint32_t version[3];
    const void *init, *deinit;
    const void *(*get_factory)(const char *id);
} ClapEntry;

#endif
