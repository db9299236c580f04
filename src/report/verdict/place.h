/* The source line that heads a finding. */
#ifndef PLUGPROF_REPORT_VERDICT_PLACE_H
#define PLUGPROF_REPORT_VERDICT_PLACE_H

#include "profile/verdict/verdict.h"

typedef enum { LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_RUST } Language;

typedef struct {
    const char *file; /* the profile's; NULL if no line of the plugin is known */
    uint32_t line;
    Language language; /* of the plugin's code on the stack; C if nothing says otherwise */
} FindingPlace;

/* The innermost line of the plugin that its author can change: not one of a standard library, a
 * system header or a downloaded package. */
FindingPlace finding_place(const Profile *profile, const Finding *finding);
/* Whether `file` is one of those. */
bool source_is_third_party(const char *file);

#endif
