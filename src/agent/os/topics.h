/* How a lower layer calls the ones above it. It declares a topic, and they define listeners.
 *
 * The linker gathers each topic's listeners into an array. So there is nothing to register and no
 * lock, a topic works before any constructor has run, and each agent has only the listeners of the
 * folders that it is built from. */
#ifndef PLUGPROF_AGENT_OS_TOPICS_H
#define PLUGPROF_AGENT_OS_TOPICS_H

#include <stddef.h>

/* With no listener there is no array, and both of its bounds are NULL. */
#define TOPIC_BOUND __attribute__((weak, visibility("hidden")))
#define TOPIC(type, topic, parameters)                                  \
    typedef type topic##_listener parameters;                           \
    extern topic##_listener *const __start_topic_##topic[] TOPIC_BOUND; \
    extern topic##_listener *const __stop_topic_##topic[] TOPIC_BOUND

/* Begins the definition of a listener. It keeps errno, unless it stands in for a call. */
#define LISTEN(type, topic, parameters)                               \
    static topic##_listener on_##topic;                               \
    static topic##_listener *const listens_to_##topic                 \
        __attribute__((section("topic_" #topic), used)) = on_##topic; \
    static type on_##topic parameters

#define HAS_LISTENER(topic) (__start_topic_##topic != NULL)
#define FOR_EACH_LISTENER(each, topic) \
    for (topic##_listener *const *each = __start_topic_##topic; each < __stop_topic_##topic; each++)

/* Calls every listener, in no order that one may rely on. */
#define NOTIFY(topic, ...)              \
    FOR_EACH_LISTENER(listener_, topic) \
    (*listener_)(__VA_ARGS__)
/* For a topic with at most one listener: its answer, or else the value of `otherwise`. */
#define ASK(topic, otherwise, ...) \
    (HAS_LISTENER(topic) ? (*__start_topic_##topic)(__VA_ARGS__) : (otherwise))

#endif
