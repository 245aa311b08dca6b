/* The calls that a csimux answers for itself, and never passes to a replica. Each message is one
 * JSON object, to which later releases may add members. */
#ifndef WIRE_CONTROL_H
#define WIRE_CONTROL_H

#include "proxy/base/json.h"
#include "proxy/wire/message.h"

#define CONTROL_VOUCH CSI_CONTROL_PREFIX "v1.Control/Vouch"
#define CONTROL_UNFENCE CSI_CONTROL_PREFIX "v1.Control/Unfence"
#define CONTROL_DISMISS CSI_CONTROL_PREFIX "v1.Control/Dismiss" /* answered as Unfence is */
#define CONTROL_WHY CSI_CONTROL_PREFIX "v1.Control/Why"
#define CONTROL_AUDIT CSI_CONTROL_PREFIX "v1.Control/Audit"
#define CONTROL_LOOK CSI_CONTROL_PREFIX "v1.Control/Look"
/* A Look that asks only the driver. */
#define CONTROL_LOCATE CSI_CONTROL_PREFIX "v1.Control/Locate"
/* On an operator's detach: the `consent` that the Look before it gave. */
#define CONTROL_CONSENT_HEADER "csimux-consent"

enum {
    CONTROL_MAX_MESSAGE = 512 * 1024,
    CONTROL_CONSENT_SIZE = 3 * 17,
};

struct reply *control_new_reply(json_t *message); /* takes the reference */
struct request *control_audit_request(void);

/* Vouch. The answer repeats the questions to which it is yes. */
struct request *control_vouch_request(uint64_t life, const struct router_question *questions,
                                      size_t count);
/* Returns NULL if the request cannot be read. */
struct reply *control_vouch_answer(const struct request *request,
                                   bool (*is_over)(void *, uint64_t life, struct router_question *),
                                   void *context);
void control_each_vouched(const struct reply *reply,
                          void (*visit)(void *, const struct router_question *), void *context);

struct control_unfenced {
    uint64_t lifted;
    uint64_t exporters_unreached;
    bool is_unshared; /* the store has yet to take it */
};

/* All but Vouch and Audit name a volume, and perhaps a node. */
struct request *control_subject_request(const char *method, bytes volume, bytes node);
bool control_read_subject(const struct request *request, struct buffer *volume,
                          struct buffer *node);
bytes control_write_consent(const struct router_consent *consent,
                            char storage[CONTROL_CONSENT_SIZE]);
bool control_read_consent(bytes value, struct router_consent *consent);
struct reply *control_unfence_answer(struct control_unfenced result);
bool control_read_unfenced(const struct reply *reply, struct control_unfenced *result);

#endif
