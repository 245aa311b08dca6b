/* A whole csimux inside the fuzzer, on a simulated clock, with two replicas and a strict client.
 *
 * An input is a byte of settings, and then moves. Each move is a number and its arguments: first
 * the stage's five, which behave well, and then the target's own. seeds.py has the same order. */
#ifndef TESTS_FUZZ_STAGE_H
#define TESTS_FUZZ_STAGE_H

#include "proxy/wire/csi.h"
#include "tests/fuzz/peer.h"

extern struct core *stage_core;
extern struct peer wild_client; /* closed unless a move opens it */

typedef void stage_move(bytes *input);
/* With `replica_is_wild`, calls may fail, and connections to replicas may close. */
void stage_play(bytes input, stage_move *const *moves, size_t count, bool replica_is_wild);

/* A byte stands for a request: its method, volume and node. */
const struct csi_method *request_method(uint8_t request);
uint8_t request_identity(uint8_t request); /* equal for equal requests */
void request_add_headers(struct buffer *list, uint8_t request);
void request_add_body(struct buffer *body, uint8_t request);
/* Adds fields with values from the input, and with names from `names` or from the input. */
void add_any_headers(struct buffer *list, bytes *input, const char *const *names, size_t count);

/* strict.c: the strict client, which asserts that each call gets one well-formed answer. */
int stage_dial(void);
void strict_start(void);
void strict_call(uint8_t request, const char *timeout);
void strict_cancel(uint8_t choice);
extern struct strict_client {
    struct peer peer;
    size_t waiting, succeeded;
    bool earned_ok[256]; /* some replica has said OK to that request */
} strict;

/* visitor.c: one connection at a time to the HTTP routes, whose server starts when first needed. */
stage_move visitor_speak;
bool visitor_listen(void); /* returns whether any bytes came */
void visitor_stop(void);   /* asserts that the next visitor is still served */

/* replicas.c: they answer csimux's own calls at once, and hold the others. */
enum {
    REPLICAS = 2,
    MAX_HELD = 64
};
struct held_call {
    struct peer *peer;
    int32_t stream;
    const struct csi_method *method;
    int request; /* -1 for csimux's own */
};
extern struct staged_replicas {
    struct held_call held[MAX_HELD]; /* oldest first */
    size_t held_count, connections_made;
    struct peer *newest[REPLICAS]; /* never NULL, but perhaps closed */
    bool first_holds_heartbeats;
} replicas;

const char *replica_path(size_t replica);
void replicas_start(void);
bool replicas_exchange(void);
void replicas_answer(size_t index);
void replicas_forget(size_t index);
void replicas_hang_up(void);

#endif
