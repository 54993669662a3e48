/*
 * stages.h
 *	  The stages of a join's pass, which salted_join.c runs in order.
 */
#ifndef SKEWSALT_JOIN_STAGES_H
#define SKEWSALT_JOIN_STAGES_H

#include "join/pass.h"

/* build_stage.c.  It returns when the whole build side is stored. */
extern void run_build_stage(JoinPass *pass);

/* probe_stage.c.  Starting returns false if no probe rows are left for this participant. */
extern bool start_probe_stage(JoinPass *pass);

/* For a rescan without workers, of a first pass whose build stage is over. */
extern void restart_probe_stage(JoinPass *pass);

/* Gives the matcher the next probe rows.  After the last, it ends the stage and returns false. */
extern bool advance_probe_stage(JoinPass *pass);

/* tile_stage.c.  Starting waits for the probers, and returns false if it has no tiles to run. */
extern bool start_tile_stage(JoinPass *pass);

/*
 * Takes a step, which may give the matcher more rows.  Returns false when no tile is left.  If it
 * sets *inner, that private pass must be run to its end before the next step.
 */
extern bool advance_tile_stage(JoinPass *pass, JoinPass **inner);

#endif
