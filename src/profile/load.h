/* Reads recordings into a profile. */
#ifndef PLUGPROF_PROFILE_LOAD_H
#define PLUGPROF_PROFILE_LOAD_H

#include "profile/profile.h"

/* The readable part of one recording. If that is not all of it, the profile is incomplete and has
 * the blind spot BLIND_INCOMPLETE. Fails only if nothing can be read. */
Profile *profile_load(const char *path, GError **error);

/* Adds one recording to a profile piece by piece, also while the file grows. A profile takes one
 * loader at a time. */
typedef struct ProfileLoader ProfileLoader;

ProfileLoader *profile_loader_open(Profile *profile, const char *path, GError **error);
void profile_loader_free(ProfileLoader *loader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileLoader, profile_loader_free)

/* Reads some more. False once all that the file holds at present has been read. */
bool profile_loader_step(ProfileLoader *loader);
/* The bytes of the file that have been read. */
uint64_t profile_loader_offset(const ProfileLoader *loader);
/* Gives up waiting for more, and adds the blind spot of a cut or damaged file. */
void profile_loader_finish(ProfileLoader *loader);

#endif
