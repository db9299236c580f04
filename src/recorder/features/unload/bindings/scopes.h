/* A model of the scopes in which the dynamic loader looks for symbols. */
#ifndef PLUGPROF_RECORDER_FEATURES_UNLOAD_BINDINGS_SCOPES_H
#define PLUGPROF_RECORDER_FEATURES_UNLOAD_BINDINGS_SCOPES_H

#include "recorder/features/unload/process_check.h"

/* One load, of the host's or a plugin's. It is freed at its unload. */
typedef struct {
    Load load;
    bool is_opened; /* by a dlopen that was seen */
    uint64_t flags; /* of all those calls */
    bool is_linked; /* the loader has relocated it */
    bool is_global; /* it is in the global scope */
    bool is_preloaded;
    /* Since its link, the global scope has grown if the process's count is higher than this. */
    unsigned promotions;
    bool has_known_scope;
} ScopeMember;

typedef struct {
    ScopeMember *member; /* NULL if there is no definition */
    LinkDefinition definition;
} Definer;

/* Where one dlopen's libraries look, beside the global scope. */
typedef struct {
    const GPtrArray *members; /* NULL if that is not known, as after dlmopen */
    bool comes_first;         /* by RTLD_DEEPBIND */
} LocalScope;

/* A dlopen has asked for this library, which may be new. */
void scopes_note_open(ProcessCheck *check, const Load *load, uint64_t flags);

typedef void LinkedFunc(ProcessCheck *check, ScopeMember *member, const LocalScope *scope);

/* Takes in the loads that have just been relocated. Calls `func` for each, before the dlopen that
 * brought it adds it to the global scope. */
void scopes_link(ProcessCheck *check, const GPtrArray *loads, LinkedFunc *func);

/* NULL if no library has been linked there. */
ScopeMember *scopes_member_at(const ProcessCheck *check, uint64_t address);
/* The member, and then all that it needs, in the loader's order. */
GPtrArray *scopes_closure(const ProcessCheck *check, ScopeMember *member);
/* Whether a lazy reference may now be bound otherwise than scopes_resolve() said at the link. */
bool scopes_have_changed(const ProcessCheck *check, const ScopeMember *member);

/* The agent defines nothing here, so each answer is the one without plugprof. */
Definer scope_find_in(ScopeMember *member, const LinkName *name);
Definer scope_find(const GPtrArray *members, const LinkName *name);
/* What the loader would bind to now. Nothing if the local scope is not known. */
Definer scopes_resolve(const ProcessCheck *check, const LocalScope *local, const LinkName *name);

#endif
