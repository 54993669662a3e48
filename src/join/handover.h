/*
 * handover.h
 *	  Passes a join from its probe stage to its tiles, without a barrier.
 */
#ifndef SKEWSALT_JOIN_HANDOVER_H
#define SKEWSALT_JOIN_HANDOVER_H

#include "runtime/team.h"

typedef struct Handover Handover;

/* Calls team_object(). */
extern Handover *handover_create(Team *team);

/* Asks to be a prober.  False if probing is over, or if it is exclusive and another has it. */
extern bool handover_begin_probing(Handover *handover, bool exclusive);

/* A prober calls these as control leaves and re-enters its node. */
extern void handover_step_out(Handover *handover);
extern void handover_step_in(Handover *handover);

/* True for the last prober, which must go on to handover_publish(). */
extern bool handover_end_probing(Handover *handover);
extern void handover_publish(Handover *handover, SharedPointer tiles);

/* Tells those who wait that a prober may never come back. */
extern void handover_abandon(Handover *handover);

/* Returns the published tiles, or zero if the caller must leave them to the others. */
extern SharedPointer handover_await(Handover *handover, Team *team);

#endif
