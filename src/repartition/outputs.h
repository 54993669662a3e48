/*
 * outputs.h
 *	  The partitions that a SaltedExchange hands out, each to one participant.
 */
#ifndef SKEWSALT_REPARTITION_OUTPUTS_H
#define SKEWSALT_REPARTITION_OUTPUTS_H

#include "repartition/repartition_plan.h"
#include "runtime/exchange.h"

/* The rows that one participant emits together: some consecutive entries of Outputs.runs. */
typedef struct Output
{
	int first_run;
	int nruns;
	uint64 nrows;
} Output;

/* Holds no local pointer, so that the team can share it. */
typedef struct Outputs
{
	int count;
	SharedPointer outputs; /* Output, in the order in which to claim them */
	SharedPointer runs;	   /* Run */
} Outputs;

/* One participant calls this, once the exchange is sealed.  It records each output as a unit. */
extern Outputs plan_outputs(const RepartitionPlan *plan, const Exchange *exchange);

extern void explain_outputs(NodeCounters *counters, ExplainState *es);

#endif
