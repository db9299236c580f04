/* A selection as JSON. Each function returns a new reference. */
#ifndef PLUGPROF_REPORT_JSON_H
#define PLUGPROF_REPORT_JSON_H

#include <jansson.h>

#include "profile/diff.h"
#include "profile/tables.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Any bytes as a string, written as text_printable() writes them. */
json_t *json_of_text(const char *raw);
/* The same, and frees `raw`. */
json_t *json_take_text(char *raw);
/* Leaf first. */
json_t *json_of_stack(const Profile *profile, uint32_t stack);
/* Of an array of BlindSpotRecord. */
json_t *json_of_blind_spots(const GArray *records);

/* What was recorded, the totals, the plugins, the endings and the blind spots. */
json_t *json_of_overview(const Selection *selection);
/* Parts of that. */
json_t *json_of_load_times(const Selection *selection);
json_t *json_of_calls(const Selection *selection);
json_t *json_of_growth(const Profile *profile);
json_t *json_of_allocators(const Profile *profile);
/* Its name and module. */
json_t *json_of_function(const Names *names, uint32_t number);
/* A `limit` of 0 gives all. */
json_t *json_of_functions(const Selection *selection, Ranking ranking, unsigned limit);
json_t *json_of_threads(const Selection *selection, Metric metric);
/* A flat list, depth first: of the callers of the filter's function, or from the roots down. */
json_t *json_of_tree(const Selection *selection, Metric metric, bool of_callers, double threshold);
/* The lines of the filter's function. */
json_t *json_of_lines(const Selection *selection, Metric metric);
json_t *json_of_diff(const Selection *selection, const Diff *diff);

#endif
