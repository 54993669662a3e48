/*
 * display.h
 *	  The rows and text that the diagnostic functions return.
 */
#ifndef SKEWSALT_DIAGNOSTICS_DISPLAY_H
#define SKEWSALT_DIAGNOSTICS_DISPLAY_H

#include "nodes/execnodes.h"

/* Adds a row to the result that InitMaterializedSRF() set up. */
extern void return_row(ReturnSetInfo *result, const NullableDatum *fields, int count);

/* A null pointer gives a null field. */
extern NullableDatum text_field(const char *string);

/* A key's Consts: one as its type prints it, or NULL, and several in parentheses. */
extern char *key_text(List *values);

/* The Vars that key expressions are computed from. */
extern List *key_columns(List *keys);

/* A bar whose length shows the amount against the chart's largest. */
extern char *draw_bar(double amount, double largest);

/* A number as a numeric with that many decimals. */
extern Datum rounded_numeric(double number, int decimals);

/* EXPLAIN's name for a core node that scans, joins, sorts or aggregates; otherwise NULL. */
extern const char *core_node_name(NodeTag plan_type);
extern const char *agg_node_name(AggStrategy strategy);

extern bool is_core_scan(const Plan *plan);

/* The range table entries that the node and its inputs scan. */
extern Bitmapset *scanned_relids(Plan *plan);

#endif
