/*
 * findings.h
 *	  The rows of skewsalt.advise().
 */
#ifndef SKEWSALT_DIAGNOSTICS_FINDINGS_H
#define SKEWSALT_DIAGNOSTICS_FINDINGS_H

#include "nodes/execnodes.h"

#include "diagnostics/reasons.h"
#include "stats/hot_keys.h"

typedef struct Finding
{
	PlannerInfo *root;
	const char *operation;
	List *relations; /* String */
	const char *node;
	bool salted;
	List *hot_keys; /* expressions */
	HotKey *hottest;
	Reason reason;
} Finding;

/* The aliases of a block's relations.  A partition has that of its parent. */
extern List *relation_names(PlannerInfo *root, Relids relids);

/* Appends a copy, unless the list already says the same of another partition. */
extern List *add_finding(List *findings, const Finding *finding);

extern void return_findings(ReturnSetInfo *result, List *findings);

#endif
