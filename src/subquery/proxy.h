/*
 * proxy.h
 *	  What the nodes share that stand in for a finished plan, and answer for it when they can.
 */
#ifndef SKEWSALT_SUBQUERY_PROXY_H
#define SKEWSALT_SUBQUERY_PROXY_H

#include "commands/explain.h"
#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

/* A node with the child's columns, costs and parameters.  The child's references are resolved. */
extern CustomScan *make_proxy(PlannerGlobal *glob, const CustomScanMethods *methods, Plan *child);

/* Returns the only child of a node that passes rows on, ready to take its place. */
extern Plan *remove_top_node(Plan *top);

/* The ids of the PARAM_EXEC parameters in some expressions. */
extern Bitmapset *exec_param_ids(void *exprs);

extern Node *proxy_create_state(Size size, const CustomExecMethods *methods);

/* Starts the child as the outer plan.  The node may then return the child's slots, or its own. */
extern void proxy_begin(CustomScanState *state, int eflags);

/* A slot for stored rows of that plan. */
extern TupleTableSlot *proxy_slot_for(PlanState *plan);

/* The slot's row, which may be a copy that lasts until the context is reset. */
extern MinimalTuple row_of_slot(TupleTableSlot *slot, ExprContext *context);

/* The child's first row for the current parameters. */
extern TupleTableSlot *proxy_first_row(PlanState *child);

/* Whether a rescan is for a change in some other parameter than these. */
extern bool other_params_changed(const PlanState *node, const Bitmapset *params);

extern void proxy_explain_list(PlanState *node, const char *label, List *exprs, List *ancestors,
							   ExplainState *es);

#endif
